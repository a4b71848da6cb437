/* What BPF sends through the ring buffer, and with shared_state.h all that it shares with user space. */
#pragma once

#include "shared_state.h"

/* ---- Records. Each starts with its type. ---- */

enum event_type {
	EVENT_SAMPLE,
	EVENT_CODE,
	EVENT_STACK_PAGE,
	EVENT_RESUME,
	EVENT_STRETCH, /* A resume_event: the thread polls again, long after times.polled_at. */
	EVENT_WAIT,
	EVENT_CENSUS,
	EVENT_PEAK,
	EVENT_SOCKET,
	EVENT_CALL,
	EVENT_TASKS,
	EVENT_ENDING,
};

/* Why a walk ended. */
enum walk_end {
	END_COMPLETE,
	END_TOO_DEEP,
	END_NO_TABLE, /* User space can go on from `registers`. */
	END_NO_CFI,
	END_UNREADABLE,
	END_BAD_FRAME,
	END_REMAPPED, /* Set in user space: the tables were those of code that had been replaced. */
	END_COUNT,
};

struct registers {
	__u64 pc;
	__u64 value[ARCH_REGISTERS]; /* By DWARF number. */
	__u32 known;                 /* A bit for each. */
	__u32 spilled;               /* These hold the address of the value. */
	__u32 pc_is_exact;           /* Not a return address. */
	__u32 unused;
};

enum native_flag {
	NATIVE_EXACT = 1,     /* It was interrupted, so its pc is no return address. */
	NATIVE_AFTER_GAP = 2, /* The walk failed below it, and went on here from an eval_anchor. */
	NATIVE_GUESSED = 4,   /* Its caller was found through the frame pointer. */
};

enum python_entry_kind {
	PY_FRAME,
	PY_FRAME_IDLE,    /* No activation of the eval function runs it. */
	PY_PIN,           /* An address inside the native frame of an activation. */
	PY_TASK,          /* Ends an asyncio task's frames. Its offset is the task's task_place(). */
	PY_TASK_NUMBERED, /* Likewise, for a task with a default name. */
	PY_AWAITING,      /* A suspended frame. Each task's come outermost first. */
	/* The tag of a callback without a route, which may lead to an awaiter; or 0 for frames that are
	 * running. */
	PY_AWAITER_UNREAD,
	PY_CLASS,         /* Follows a frame: the tag of a class's name, with class_flags for an offset. */
	PY_CLASS_ADDRESS, /* Follows that. */
	/* Ends the thread's own frames. Those of the tasks that it may work for follow. Its value is an enum
	 * hand_over. */
	PY_ASKERS,
};

enum hand_over {
	HANDED_TO_THREAD,
	HANDED_TO_GREENLET, /* Perhaps: the task is running, but not on this stack. */
};

/* How the class came from a frame's first argument. */
enum class_flag {
	CLASS_IS_ARGUMENT = 1, /* As `cls` is. Otherwise it is the argument's type. */
	CLASS_IN_CELL = 2,
};

union stack_entry {
	struct {
		__u64 pc; /* In a caller, one byte before the return address. */
		__u64 sp : 56;
		__u64 flags : 8;
	} native;
	struct {
		__u64 value;  /* A code_event's tag, a pin's address or a task's number. */
		__s32 offset; /* Of the instruction, in bytes. */
		__u16 kind;
		__u16 is_presumed; /* The code was not read again, so the tag counts only once a later reading
		                      agrees. */
	} python;
	__u64 kernel[2];
};
ASSERT_SIZE(union stack_entry, 16);

enum chain_flag {
	CHAIN_HOLDS_GIL = 1,
	CHAIN_AWAITS_GIL = 2,
	CHAIN_NESTED =
	        4, /* Before 3.10: it runs in a sub-interpreter, so other activations may lie above it. */
	CHAIN_MORE_WAITERS = 8, /* A task had several waiters, so no one of them is shown. */
	CHAIN_HAS_JIT = 16,     /* CPython's JIT has compiled part of some frame's code. */
	CHAIN_BORROWED =
	        32, /* The thread is a child of vfork or posix_spawn, and this is its parent's chain. */
	CHAIN_PROVEN = 64, /* Some frame's code was not read again, since no code object had been made. */
};

/* One runtime's frames on the sampled thread. */
struct python_chain {
	__u64 code_type;
	__u64 tstate;
	__u64 thread_id;
	__u64 gil_holder; /* A thread state; set with CHAIN_AWAITS_GIL. */
	__u16 entries;
	__u8 end;
	__u8 flags;
	__u32 gil; /* The low bits of its address: a sub-interpreter may have a GIL of its own. */
};
ASSERT_SIZE(struct python_chain, 40);

#define MAX_CHAINS 2

enum sample_flag {
	SAMPLE_NO_CONFIG = 1,     /* Neither walk could start. */
	SAMPLE_NO_USER_STACK = 2, /* In exit or exec, or an I/O worker. */
	SAMPLE_BLOCKS = 4,        /* Taken as the thread left the CPU. */
	SAMPLE_HAS_REGISTERS = 8,
	SAMPLE_NAME_MOVED = 16, /* The thread's name_place is out of date. */
	SAMPLE_WAKES = 32,      /* Taken as it ended another thread's wait. Its weight is that block_id(). */
	SAMPLE_BYSTANDER = 64,  /* Of a thread that was off the CPU, at another's tick. */
	SAMPLE_LOOKS = 128,     /* Bystanders and a census follow. */
};

/*
 * Followed by entries, each part innermost first: the chains, the native frames, the kernel frames (two
 * to an entry), and then perhaps a struct registers.
 */
struct sample_event {
	__u32 type;
	__u16 cpu;
	/* An event_setting's number, and then the weight is a count of it; or one defined below; or 0. */
	__u16 event;
	__u64 time;
	__u64 mappings_at;
	__u64 exec_pages; /* Set with SAMPLE_HAS_REGISTERS. */
	__u64 cgroup;
	/*
	 * In cpu mode, the ticks that it stands for. In the timed modes, the time; or if it blocks, that one
	 * block in this many is walked.
	 */
	__u64 weight;
	__u64 name_tag;     /* Of the thread's name, or 0. */
	__u64 unnamed_type; /* One whose name was not in memory, so awaiters may be missing; or 0. */
	__u64 outermost;    /* The address of that Python frame, which tells greenlets apart. */
	__u64 raised;       /* The class of an exception. User space puts the number of its name here. */
	__u32 request;      /* From BPF, 0 or BEFORE_REQUEST. User space puts a request's id here. */
	__u32 is_last;      /* The process is about to end, so nothing can be read again later. */
	/* Of a tick. Both wrap: how often the thread has slept, and for how long it has waited for a CPU. */
	__u32 sleeps;
	union {
		__u32 queued_us;
		__u32 unwalked_us; /* Of a waker: its sleep since its last block that was walked. */
	};
	__u32 pid;
	__u32 tid;
	char comm[16];
	__u16 python_entries;
	__u16 native_frames;
	__u8 kernel_frames;
	__u8 native_end;
	__u8 chain_count;
	__u8 flags;
	struct python_chain chains[MAX_CHAINS];
};
ASSERT_SIZE(struct sample_event, 208);

/* The sample stands for nothing. It was taken to see which handler a request is in. With
 * SAMPLE_NO_USER_STACK, its chain is that of a suspended task. */
#define NAMING_EVENT 0xffff
/* Nor does this one, of asker_switch.h. It has only Python frames, and its weight numbers the switch. */
#define TRAIL_EVENT 0xfffe
/* The thread has read a request, and waits for the GIL or a CPU before it can begin. */
#define BEFORE_REQUEST (~0U)

#define REGISTER_ENTRIES ((sizeof(struct registers) + 15) / 16)
#define MAX_ENTRIES (MAX_PYTHON_ENTRIES + MAX_NATIVE_FRAMES + MAX_KERNEL_FRAMES / 2 + REGISTER_ENTRIES)

/* The most of one string or line table that BPF sends; user space reads the rest. */
#define MAX_SENT_PART 4096

enum code_part_index {
	PART_NAME,
	PART_FILE,
	PART_LINES,
	PART_COUNT,
};

struct code_part {
	__u64 object;
	__u32 size; /* The whole, in bytes. */
	__u16 sent;
	__u8 width; /* Bytes per character, or PART_*. */
	__u8 unused;
};

#define PART_UNREAD 0
#define PART_BYTES 0xff

/* As whom a thread opens files. It may have ended by the time that user space could ask. */
struct file_identity {
	__u32 uid;
	__u32 gid;
	__u32 group_count;
	__u16 may_read_all; /* By a capability. */
	__u16 is_known;
};

/* CAP_DAC_OVERRIDE and CAP_DAC_READ_SEARCH. */
#define CAPABILITIES_TO_READ 6

/* Sent before the first sample that carries its tag. Followed by the bytes sent of each part. */
struct code_event {
	__u32 type;
	__u32 pid;
	__u64 time;
	__u64 tag;
	__u64 salt; /* That went into the tag. */
	__u64 code_type;
	__u64 address; /* 0 for a task's or a thread's name, which has only PART_NAME. */
	__u32 first_line;
	__u32 version;
	struct code_part parts[PART_COUNT];
	struct file_identity identity; /* Of the thread that ran it, if BPF sent this. */
};
ASSERT_SIZE(struct code_event, 120);

/* Sent in rising order before the sample that has this CPU and time. Another context's may come between. */
struct stack_page_event {
	__u32 type;
	__u16 cpu;
	__u16 context; /* enum walk_context */
	__u64 time;
	__u64 address;
	__u8 bytes[READ_GRANULE];
};

enum thread_end {
	THREAD_GOES_ON,
	THREAD_ENDED,      /* Or the recording has. */
	THREAD_ENDED_SOON, /* After less than BRIEF_THREAD_NS. A main thread never counts as that. */
};

#define BRIEF_THREAD_NS 1000000000

/* A thread is back on a CPU after a walked or a long block, or has ended. */
struct resume_event {
	__u32 type;
	__u32 ended; /* An enum thread_end. */
	__u64 time;
	struct thread_times times;
};

/* Follows the sample of a block that began at this time. */
struct wait_event {
	__u32 type;
	__u32 pid;
	__u64 time;
	__u64 age; /* How long it had lasted by then, if it began before the start; 0 if that is not known. */
	__u32 tid;
	__u32 unused;
	struct wait_cause cause;
	struct wait_terms terms;
};

/* A process has ended, and this was its highest RSS. */
struct peak_event {
	__u32 type;
	__u32 pid;
	__u64 time;
	__u64 pages;
};

/* A signal is ending a process. Each of its threads may say so. */
struct ending_event {
	__u32 type;
	__u32 pid;
	__u64 time;
	__u32 signal;
	__u32 lacked_memory; /* The kernel chose it, to free memory. */
};

/* The threads of a process that are still where their last bystander samples saw them. */
struct census_event {
	__u32 type;
	__u32 pid;
	__u64 time;
	__u32 tid; /* Whose tick it follows. */
	__u32 count;
	__u32 tids[MAX_CENSUS];
};

/* ---- Requests. These three start as a wait_event does. ---- */

enum socket_step {
	SOCKET_ACCEPTED, /* Sent only if more connections were waiting. */
	SOCKET_READ,     /* The first read of a turn on an accepted socket. */
	SOCKET_ANSWERED, /* Any write there. */
	SOCKET_ASKED,    /* The first write of a turn on a socket that the process has connected itself. */
};

struct socket_event {
	__u32 type;
	__u32 pid;
	__u64 time;
	__u32 tid;
	__u8 step;
	__u8 is_tls_own; /* The turn belongs to TLS itself, as a handshake does. */
	__u8 lacks_walk; /* A walk that might have named the request was left out to save time. */
	__u8 unused;
	__u64 socket; /* Its inode. */
	__u64 greenlet;
	union {
		__u64 backlog;
		struct {
			__u64 unread;     /* For how long the request had lain there. */
			__u64 unaccepted; /* The part of that before the connection was accepted. */
		} read;
		struct {
			__u64 done_at; /* When the answer was ready. */
			__u64 held_up; /* For how long the thread could not begin. */
		} answer;
		__u64 task; /* The task_key() of the one that asks, or 0. */
	};
	struct wait_cause peer; /* Only SOCKET_ASKED has it. */
};

/* A thread is in another call than at the last glance, or in none. */
struct call_event {
	__u32 type;
	__u32 pid;
	__u64 time;
	__u32 tid;
	__u8 is_job;     /* The call is a pool's, on behalf of a task. */
	__u8 was_brief;  /* What has ended was seen only once, at any instruction, and may be an illusion. */
	__u8 lacks_walk; /* Of what has ended. */
	__u8 function;   /* Its place in py_requests.calls. */
	__u64 since;     /* The change came after this time; 0 if that is not known. */
	__u64 key;       /* 0 outside a call. */
};

#define MAX_LISTED_TASKS 512

struct listed_task {
	__u64 address;
	__u64 code;   /* Of its own coroutine. */
	__u32 number; /* The N of "Task-N", or 0. */
	__u32 has_started;
};

/* The asyncio tasks that have not finished. Sent when they have changed. */
struct tasks_event {
	__u32 type;
	__u32 pid;
	__u64 time;
	__u32 tid;
	__u32 count; /* Beyond the limit, none is listed. */
	__u64 since;
	struct listed_task tasks[MAX_LISTED_TASKS];
};

static inline __attribute__((always_inline)) __u32 task_place(__u64 address)
{
	return (__u32)(address >> 4);
}

/* A new task often takes the last one's address, but never its number. */
static inline __attribute__((always_inline)) __u64 task_key(__u32 place, __u32 number)
{
	return (__u64)number << 32 | place;
}

/* What the task iterator writes for each tracked thread. */
struct thread_snapshot {
	__u64 time;
	__u64 switches;
	__u64 thread_pointer;
	__u64 stack_end;
	__u64 futex; /* The address that it waits on, or 0. */
	__u64 cgroup;
	__u64 left_at; /* As in its thread_times. */
	__u64 age;     /* For how long it has been off the CPU, or 0. */
	struct system_call call;
	__u32 awaits_disk;
	__u32 unused;
	__u32 pid;
	__u32 tid;
	__u32 key; /* Of its thread_times. */
	__u8 on_cpu;
	__u8 runnable;
	__u8 has_user_stack;
	__u8 kernel_frames;
	char comm[16];
	struct registers registers;
	__u64 kernel[MAX_KERNEL_FRAMES];
};
