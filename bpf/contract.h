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
	PY_TASK,          /* Ends an asyncio task's frames. */
	PY_TASK_NUMBERED, /* Likewise, for a task with a default name. */
	PY_AWAITING,      /* A suspended frame. Each task's come outermost first. */
	/* The tag of a callback without a route, which may lead to an awaiter; or 0 for frames that are
	 * running. */
	PY_AWAITER_UNREAD,
	PY_CLASS,         /* Follows a frame: the tag of a class's name, with class_flags for an offset. */
	PY_CLASS_ADDRESS, /* Follows that, where code does not name the class that defines it. */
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
	SAMPLE_WAKES = 32,      /* Taken as it ended another thread's wait. Its weight is that BLOCK_ID. */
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
	__u16 event; /* An event_setting's number, and then the weight is a count of it; or 0. */
	__u64 time;
	__u64 mappings_at;
	__u64 exec_pages; /* Set with SAMPLE_HAS_REGISTERS. */
	__u64 cgroup;
	/*
	 * In cpu mode, the ticks that it stands for. In the timed modes, the time; or if it blocks, that one
	 * block in this many is walked.
	 */
	__u64 weight;
	__u64 name_tag; /* Of the thread's name, or 0. */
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
ASSERT_SIZE(struct sample_event, 168);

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
};
ASSERT_SIZE(struct code_event, 104);

/* Sent in rising order before the sample that has this CPU and time. */
struct stack_page_event {
	__u32 type;
	__u32 cpu;
	__u64 time;
	__u64 address;
	__u8 bytes[READ_GRANULE];
};

/* A thread is back on a CPU after a walked or a long block, or has ended. */
struct resume_event {
	__u32 type;
	__u32 ended;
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
};

/* A process has ended, and this was its highest RSS. */
struct peak_event {
	__u32 type;
	__u32 pid;
	__u64 time;
	__u64 pages;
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
