/* The limits, settings and map entries that BPF and user space both read. */
#pragma once

#include <linux/types.h>

#include "arch.h"
#include "offsets/layout.h"

#define ASSERT_SIZE(type, size) _Static_assert(sizeof(type) == (size), #type " has hidden padding")

/* The granule of every bulk read. Real pages are a multiple of it, so a read is never half mapped. */
#define READ_GRANULE 4096

#define MAX_NATIVE_FRAMES 768
#define MAX_PYTHON_FRAMES 1280
#define MAX_PYTHON_ENTRIES 2560 /* Frames, and the pins between them. */
#define MAX_KERNEL_FRAMES 126
#define MAX_STACK_COPY (256 << 10)
#define MAX_MAPPINGS 128 /* Per process, in the kernel. Frames in the others are unwound in user space. */
#define MAX_RUNTIMES 4   /* Interpreters loaded into one process. */
#define MAX_LAYOUTS 256
#define MAX_TABLES 4096

/* ---- Settings, fixed at load. ---- */

#define MAX_EVENTS 8

enum event_source {
	SOURCE_NONE,
	SOURCE_SOFTWARE,
	SOURCE_FAULTS,
	SOURCE_HARDWARE,
	SOURCE_BREAKPOINT,
	SOURCE_GROWTH, /* A watchpoint that counts only when its word has risen. */
	SOURCE_RAISE,  /* A breakpoint on PyTraceBack_Here(), which runs for each frame that an exception
	                  passes. */
	SOURCE_TRACEPOINT,
	SOURCE_CALL, /* The entry to one system call, and the return from it. */
	SOURCE_RETURN,
	SOURCE_FATAL, /* The delivery of a signal that ends the process. */
};

static inline __attribute__((always_inline)) _Bool is_breakpoint(__u8 source)
{
	return source >= SOURCE_BREAKPOINT && source <= SOURCE_RAISE;
}

struct event_setting {
	__u32 count; /* One occurrence in so many is walked; 0 adapts. */
	__u32 call;
	__u16 number; /* What its samples carry. */
	__u8 kind;
	__u8 may_hold_locks;
};

struct settings {
	__u64 cgroup;        /* If not 0, only tasks in or below it. */
	__u64 salt;          /* Random, so that a target cannot choose its hashes. */
	char comm[16];       /* If not empty, only processes of that name. */
	__u32 pid_namespace; /* Our own, by inode number; 0 for the initial one. */
	__u32 uid;
	__u32 wake_bytes; /* User space is woken when the ring holds this much. */
	__u32 copy_bytes; /* Stack copies stop when it holds this much, so they never cost a sample. */
	__u32 kernel_stack_size;
	__u32 cgroup_hierarchy; /* 0 for the unified one. */
	__u32 cpus;
	__u32 period; /* Of the timer, in nanoseconds. */
	__u8 match_uid;
	__u8 follow_children;
	__u8 follow_all_execs;
	__u8 timed; /* Context switches are followed. */
	__u8 async;
	__u8 every_switch; /* Walk them all, as far as the time for that allows. */
	__u8 wakers;       /* Walk the thread that ends a wait, too. */
	__u8 classes;
	__u32 page_size;
	__u32 event_count;
	struct event_setting events[MAX_EVENTS + 1]; /* The last is that of first touches. */
	__u32 jiffy;                                 /* In nanoseconds. */
	/* With --requests the timer runs so many times as fast, and each of its ticks is a glance; else 0. */
	__u32 glances;
	__u32 thrift; /* What walks beside the timer's may take of a CPU is halved so many times. */
};
ASSERT_SIZE(struct settings, 200);

/* The unit in which user space says what share of the timer's ticks to pass over. */
#define WHOLE_TICK 65536

enum cpu_count {
	COUNT_TAKEN,
	COUNT_LOST,
	COUNT_LOST_SWITCHES, /* Records of a thread's return to the CPU that found the ring full. */
	COUNT_COLLISIONS,    /* Samples that found their workspace in use. */
	COUNT_REPEATED,      /* Ticks that were counted with another tick's stack. */
	COUNT_UNTRACKED,     /* Processes that found their map full. */
	COUNT_UNFOLLOWED,    /* Context switches of threads that found their map full. */
	COUNT_LOST_REQUESTS, /* Records about requests that found the ring full. */
	COUNT_SKIPPED_WALKS, /* From here on they steer the sampler, and are not passed on to a capture. */
	COUNT_BREAKPOINT_HITS,
	COUNT_BREAKPOINT_WALK_NS,
	COUNT_FOLLOWED, /* Threads that have been put in their map. */
};

/* Two cache lines for each CPU. */
struct cpu_counts {
	__u64 of[16];
};

/*
 * A walk is too large for BPF's stack, so it lives in a workspace. Each CPU has one for each kind of event
 * that starts a walk, so that one kind may interrupt another, as an NMI would.
 */
enum walk_context {
	CONTEXT_TIMER,
	CONTEXT_SWITCH,
	CONTEXT_WAKE,
	CONTEXT_EVENT,
	CONTEXT_SOCKET,
	CONTEXT_COUNT,
};

/*
 * ---- Unwind tables: one array of 8-byte cells for each file. ----
 *
 * It starts with an unwind_part for each UNWIND_PART_SIZE bytes of code; the last also takes all code beyond,
 * so a small file has just one. Each leads to that part's sorted rows, which are followed by their rules.
 * User space adds parts while BPF reads the array, and never changes one.
 */

#define UNWIND_PART_SIZE (32 << 10)

struct unwind_part {
	__u32 first_cell;
	__u32 rows; /* 0 until the part has been built. */
};

enum rule_kind {
	RULE_NONE,  /* No CFI covers this address. */
	RULE_FRAME, /* CFA = register + cfa_offset. */
	RULE_DEREF, /* CFA = *(register + cfa_offset) + cfa_addend. */
	RULE_PLT,   /* As RULE_FRAME, plus one word from byte cfa_addend of each 16-byte stub on. */
	RULE_SIGNAL,
	RULE_OUTERMOST,
	RULE_UNUSABLE, /* There is CFI, but it is wrong or beyond these kinds. */
	RULE_CLONE, /* RULE_OUTERMOST in the child of clone, whose result is 0. In the parent, RULE_FRAME. */
};

#define SAVED_SAME 0
#define SAVED_LOST 1
#define SAVED_AT_CFA 2 /* An offset of 0, as in aarch64's libffi. Slots are multiples of 8. */
#define RA_ON_STACK 0xff
/* On aarch64, gcc saves registers at the far end of a frame, however large. */
#define FAR_SLOT_UNIT 4096

struct unwind_rule {
	__s32 cfa_offset;
	__s16 cfa_addend; /* In RULE_FRAME: so many FAR_SLOT_UNITs are added to the offsets from the CFA. */
	__s16 ra_offset;  /* From the CFA. */
	__s16 saved[ARCH_SAVED_COUNT]; /* For each of ARCH_SAVED: its slot's offset, or SAVED_*. */
	__u8 kind;
	__u8 cfa_register;
	__u8 ra_register; /* Or RA_ON_STACK. */
	__u8 fp_based;    /* Bit i: saved[i] counts from the frame pointer, not the CFA. */
};
ASSERT_SIZE(struct unwind_rule, 24);
#define RULE_CELLS 3

struct unwind_row {
	__u32 offset;    /* From the file's lowest code address. The row ends where the next begins. */
	__u32 rule_cell; /* From the first cell of its part. */
};

/* ---- Processes. Both maps are keyed by the PID as our namespace sees it. ---- */

/* Whom to sample. BPF adds to this map on fork and exec. */
struct tracked {
	__u64 since;          /* The time of the fork or exec; 0 if user space made the entry. */
	__u32 awaits_exec;    /* Our own child, before it runs the command. */
	__u32 inherited_peak; /* In pages: ru_maxrss outlasts an exec. */
};

#define TABLE_PENDING 0         /* User space finishes walks that get here. */
#define TABLE_ABSENT 0xffffffff /* Generated code, or a file without CFI. */

struct code_mapping {
	__u64 start;
	__u32 size;
	__u32 table;  /* Ids are never used twice. */
	__u32 offset; /* Of `start`, as rows count it. */
	__u32 last_part;
};
ASSERT_SIZE(struct code_mapping, 24);

/* Where a pointer to a thread state is. "tp" is the thread pointer. */
enum slot_kind {
	SLOT_NONE,
	SLOT_GLOBAL,         /* At `address`. */
	SLOT_GLIBC_KEY,      /* The pthread key is at `address`; libc's table of blocks at tp + offset. */
	SLOT_MUSL_KEY,       /* Likewise, but tp + offset points at the values. */
	SLOT_TLS_FIXED,      /* At tp + offset. */
	SLOT_TLS_INITIAL,    /* At tp + *address + offset. */
	SLOT_TLS_MODULE,     /* `address` holds a module id and an offset; add `offset`. */
	SLOT_TLS_DESCRIPTOR, /* `address` is a TLS descriptor; add `offset`. */
};

struct tstate_slot {
	__u64 address;
	__s32 offset;
	__u32 kind;
};

struct py_runtime {
	struct tstate_slot attached; /* Set only while the thread runs Python code. */
	struct tstate_slot own;      /* Survives a GIL release. */
	__u64 interpreters;          /* The head of their list: the last resort. */
	__u64 code_type;             /* Also tells the runtimes of a process apart. */
	__u64 coroutine_type;
	__u64 generator_type;
	__u64 long_type;
	__u64 eval; /* Where _PyEval_EvalFrameDefault starts. */
	__u64 gil;  /* 0 if each interpreter points at its own. */
	/* Where it counts the code objects that it makes: at an address, or else so far into each
	 * interpreter. */
	__u64 counter_address, counter_offset;
	__u16 layout;
	__u8 free_threaded;
	__u8 musl;
	__u32 eval_prologue; /* In how many bytes it links its cframe; 0 if that is of no concern. */
};
ASSERT_SIZE(struct py_runtime, 112);

#define MAX_AWAIT_ROUTES 16
#define MAX_JOB_ROUTES 4
#define MAX_ROUTE_STEPS 15
/* In place of an offset: the step leads to a deque's first item. */
#define STEP_INTO_DEQUE (-32768)
#define MAX_TYPE_KINDS 32
#define TYPE_KIND_SHIFT 56

/* From a future's callback to what awaits that future. Each step adds an offset, and reads a pointer there.
 */
struct await_route {
	__u64 code; /* The callback's. */
	__s16 steps;
	__s16 offsets[MAX_ROUTE_STEPS];
};
ASSERT_SIZE(struct await_route, 40);

/* What user space has found of a process's asyncio. */
struct py_asyncio {
	__u64 running_tasks; /* Before 3.14, the dict _asyncio._current_tasks; 0 until it is found. */
	__u8 dict_keys, keys_size, keys_used, keys_data, size_is_log2; /* The way to its entries. */
	__u8 uses_greenlets;
	__u8 unused[2];
	struct await_route routes[MAX_AWAIT_ROUTES];
	/* From the frame in which a pool's thread runs a job, to the future that stands for that job. */
	struct await_route jobs[MAX_JOB_ROUTES];
	/* Types whose names BPF could not read: each an address, with its kind from bit TYPE_KIND_SHIFT up.
	 */
	__u64 type_kinds[MAX_TYPE_KINDS];
};

#define MAX_CALL_CODES 8

/* What --requests needs to know of a process. */
struct py_requests {
	__u64 calls[MAX_CALL_CODES]; /* Code objects of which each call is a request. */
	__u64 task_set;              /* Before 3.14: asyncio's set of weak references to its tasks. */
	__u16 set_mask, set_table;
	__u16 tstate_tasks, task_node; /* From 3.14: a thread's list of tasks, and a task's link in that. */
	__u32 call_count;
	__u32 wants_looks; /* User space reads requests while they last, so it must hear of them at once. */
};

/* How to go on from an activation of the eval function, given only its pin's address. */
struct eval_anchor {
	__u64 pc; /* Some call site in the function; 0 until one has been seen. */
	__s64 pin_to_cfa;
};

/* As pin_to_cfa while pc is 0: walks that fail should send a stack copy to search for one. */
#define ANCHOR_WANTED (-1)

struct process_config {
	/* User space had seen every fork and exec before this time. Any later one voids the entry. */
	__u64 valid_at;
	__u64 mappings_at; /* Likewise for mmap. A forked child's copy keeps its parent's. */
	__u64 exec_pages;  /* mm->exec_vm while `mappings` lists all of the code; else 0. */
	__u64 salt;        /* Changing it makes BPF send every code object again. */
	struct eval_anchor anchor;
	__u32 runtime_count;
	__u32 may_presume; /* See python_known.h. */
	struct py_runtime runtimes[MAX_RUNTIMES];
	struct code_mapping mappings[MAX_MAPPINGS]; /* Sorted. */
	struct py_asyncio asyncio;
	struct py_requests requests;
};

/* ---- Threads, in the timed modes. Keyed by the kernel's own thread id. ---- */

/* Every block at least this long is reported by itself; shorter ones may be sampled. */
#define LONG_BLOCK_NS 50000000
/* From this age on, user space reads the stack of a block that lacks one. */
#define WORTH_READING_NS 10000000

struct thread_times {
	__u64 left_at;  /* When it left the CPU; 0 while it is on one. */
	__u64 woken_at; /* When it became runnable; 0 while it sleeps. */
	__u64 last_left_at;
	__u64 counted_to; /* While on a CPU: `running` is up to date until here. */
	/* Time that no record has accounted for yet. */
	__u64 running;
	__u64 skipped_asleep;
	__u64 skipped_runnable;
	__u64 polled_at;      /* When it last came out of an event loop's poll, or was first seen. */
	__u32 skipped_sleeps; /* How many make up skipped_asleep. */
	__u32 ports;          /* Of the connection that it waits on: the peer's, then its own. */
	__u32 pid;
	__u32 tid;
	__u32 usual_gap;  /* A moving average of the time between its switches. */
	__u8 walked;      /* A sample was sent for the current block. */
	__u8 needs_stack; /* This block has no complete stack, and user space has not been asked for one. */
	__u8 long_blocks; /* A bit for each of its last blocks, set if that was a long one. */
	__u8 waker;       /* An enum waker_state. */
	__u8 poll_kind;   /* Of the call in which its event loop waits, if it has one. */
	__u8 polls_for_loop; /* Its last call of any kind of poll was an event loop's. */
	__u8 in_poll;        /* The current block is in such a call. */
	__u8 poll_credit;    /* How many other polls it takes to doubt that. */
	__u32 poll_depth;    /* The low half of the stack pointer in that call. */
};
ASSERT_SIZE(struct thread_times, 96);

enum waker_state {
	WAKER_UNWANTED,
	WAKER_WANTED,
	WAKER_SENT,
	WAKER_MISSED, /* A profiled thread ended the wait, and was not walked. */
};

/* What the waker's sample knows the block by. */
static inline __attribute__((always_inline)) __u64 block_id(const struct thread_times *times)
{
	return times->left_at ^ (__u64)times->tid << 40;
}

/* ---- What a thread waits for. ---- */

struct system_call {
	__u64 arguments[5];
	__s64 number; /* Negative outside one. */
};

enum wait_kind {
	WAIT_UNKNOWN,
	WAIT_LOCK,
	WAIT_SLEEP,
	WAIT_POLL,
	WAIT_PIPE,
	WAIT_CHILD,
	WAIT_DISK,
	WAIT_SOCKET,
	WAIT_DEVICE,
	WAIT_KIND_COUNT,
};

struct wait_cause {
	__u8 kind;
	__u8 is_accepted;
	__u16 family; /* Of the peer's address; 0 if there is none. */
	__u16 port;
	__u16 own_port;
	__u8 address[112]; /* In network order, or a path. */
};
ASSERT_SIZE(struct wait_cause, 120);

/* What ties one wait to others. */
struct wait_terms {
	__u64 lock;    /* The address of a futex's lock, with LOCK_IS_PRIVATE if it is one process's; or 0. */
	__u64 timeout; /* Of a poll or a select, in nanoseconds; or 0. */
	__u64 self;    /* The first variable of the innermost Python frame; or 0. */
};

#define LOCK_IS_PRIVATE 1

#define NO_DESCRIPTOR (~0U)

/* How user space asks about a descriptor of a thread that is asleep. */
struct file_question {
	__u32 descriptor;
	struct wait_cause answer;
};

/* ---- Threads that work for others. See bystanders.h. ---- */

enum pool_role {
	POOL_NONE,
	POOL_NATIVE, /* It has no Python frames. */
	/* User space sets these on a main thread. */
	POOL_WORKER, /* Some threads of its process run a library's Python code for a caller. */
	POOL_SELDOM, /* They might, but none has lately. */
};

struct pool_note {
	__u32 tid;
	__u32 role;
	__u32 sent_as;   /* Stands for the block of which its stack was last sent. */
	__u32 looked_at; /* Of a main thread: when its process's threads were last gone through. */
};

/* Indexed by the thread's id. Of two threads that meet, each pushes the other out. */
#define POOL_NOTES 8192
#define MAX_CENSUS 512
#define LEAST_LOOK_GAP_NS 2000000
/* A stack is sent afresh once in 2 to this many nanoseconds, so that user space may forget it. */
#define RESEND_SHIFT 34

/* ---- When an asyncio task was last walked. See task_walks.h. ---- */

struct task_note {
	__u64 key;
	__u64 waiter;
	__u64 since, due, walks;
	__u64 list; /* The last of its thread's lists that had it. */
};

/* Of two tasks that meet, each pushes the other out. */
#define TASK_NOTES 2048

/* ---- The names of threads. ---- */

/*
 * A thread may be renamed for each job, so BPF reads its name with each sample. Finding where the name is
 * kept takes several dictionaries, so user space does that. The slot moves when the Thread object's
 * attributes outgrow their room; the guard is a word that changes then.
 */
struct name_place {
	__u32 tid; /* Written last. */
	__u32 pid;
	__u64 slot; /* Holds the address of a str. */
	__u64 guard;
	__u64 guard_value;
};
ASSERT_SIZE(struct name_place, 32);

/* Indexed by the thread's id. Of two threads that meet, one goes without. */
#define NAME_PLACES 32768
