/*
 * What both walkers share. They compile into BPF and into user space; each environment includes this file,
 * defines the env_* functions, and then includes the walkers.
 *
 * A STEP is a function of the walk alone. In BPF it is a global function, which the verifier checks
 * once however often a loop calls it: that is what lets plain bounded loops serve on every kernel.
 * Steps may nest seven deep, with 512 bytes of stack among them; the Python walk uses all seven.
 */
#pragma once

#include <stdbool.h>

#include "contract.h"

/*
 * The verifier takes time over code that the settings rule out, too. So the programs are also built without
 * what only --async, --classes and --requests use, and those load in half the time.
 */
#ifdef PLAIN_PROGRAMS
#define IF_EXTRAS(condition) 0
#else
#define IF_EXTRAS(condition) (condition)
#endif

#define WALK_INLINE static inline __attribute__((always_inline))

#ifdef __bpf__
#define STEP(name)                                                                                           \
	WALK_INLINE int name##_body(struct walk *w);                                                         \
	__attribute__((noinline)) int name(__u32 id);                                                        \
	__attribute__((noinline)) int name(__u32 id)                                                         \
	{                                                                                                    \
		struct walk *w = walk_of(id);                                                                \
		return w ? name##_body(w) : 0;                                                               \
	}                                                                                                    \
	WALK_INLINE int name##_body(struct walk *w)
#define RUN(name, w) name((w)->id)
#define UNROLLED _Pragma("clang loop unroll(full)")
#define ROLLED _Pragma("clang loop unroll(disable)")
#else
#define STEP(name) static int name(struct walk *w)
#define RUN(name, w) name(w)
#define UNROLLED
#define ROLLED
#endif

/* Hides a value's history from the compiler, so that the verifier sees the check that follows. */
#define OPAQUE(variable) __asm__ volatile("" : "+r"(variable))

/*
 * Calls the step until it returns 0, and then returns 0. It gives up after outer * 64 calls, or after any 64
 * that add to an effort beyond the walk's limit. Two levels keep verification short.
 */
#define REPEATED(name, step, outer)                                                                          \
	STEP(name##_64)                                                                                      \
	{                                                                                                    \
		ROLLED for (int i = 0; i < 64; i++) if (!RUN(step, w)) return 0;                             \
		return 1;                                                                                    \
	}                                                                                                    \
	WALK_INLINE int name(struct walk *w)                                                                 \
	{                                                                                                    \
		ROLLED for (int i = 0; i < (outer); i++)                                                     \
		{                                                                                            \
			__u32 effort = w->effort;                                                            \
                                                                                                             \
			if (!RUN(name##_64, w))                                                              \
				return 0;                                                                    \
			if (w->effort != effort && is_over_effort(w))                                        \
				break;                                                                       \
		}                                                                                            \
		return 1;                                                                                    \
	}

/* The most of a CPython struct that is read at once. A power of two. */
#define OBJECT_READ 256
#define KNOWN_SETS 1024
#define RECENT_FILES 64
#define KNOWN_TYPES 32
/* Event loops, each in its own thread, that are in the middle of a task at once. */
#define MAX_RUNNING_TASKS 16
#define HASHED_BYTES 1024

/* A copy of part of the target's memory. The slack lets the verifier see that every access fits. */
struct window {
	__u64 start;
	__u64 size;
	__u8 bytes[READ_GRANULE + 2 * OBJECT_READ];
};

/* python_known.h: a code object that some walk has read. */
struct known_code {
	__u64 key; /* Its address, salted. */
	__u64 tag;
	__u32 walk_number; /* Of the last walk that read it. */
	__u32 span;        /* And of that walk's time. */
	__u32 counter;     /* And its interpreter's count of code objects then, or 0. */
	__u16 first_traceable;
	__u8 uses;   /* Since then. */
	__u8 streak; /* Spans in a row in which it was in use and the same. */
};

/* A file name that this sample has already hashed. */
struct recent_file {
	__u64 address;
	__u64 hash;
	__u64 walk_number;
};

/* python_code.h: the code of one frame. */
struct frame_code {
	__u64 address;
	__u64 tag;
	__u64 bytecode_copies; /* 0 if it is yet to be read. */
	__u32 first_traceable;
	__u32 is_presumed;
};

/*
 * A step takes no arguments, so each phase of the Python walk keeps its arguments and results in a struct
 * of its own. The header named with each explains the phase.
 */

/* python_thread.h: looking for the thread state. */
struct tstate_search {
	struct tstate_slot slot; /* The one to follow. */
	__u64 next_interp;       /* Whose list of threads comes next. */
};

/* python_walk.h: the place in the frame chain. */
struct frame_cursor {
	__u64 frame;        /* The next to visit. */
	__u64 cframe;       /* Of the activation that runs it; 0 unless cframes are the pins. */
	__u64 cframe_above; /* The next activation out, and that one's innermost frame. */
	__u64 cframe_end;
	__u64 cframe_beyond; /* The one after that. */
	__u64 last_stacked;  /* The last frame that lay on the interpreter's own stack. */
	__u32 count;         /* Frames pushed so far. */
	__u32 presume_from;  /* The count from which code may be presumed. */
	__u32 after_pin;     /* No frame has been visited since the last entry frame. */
};

/* python_await.h: the place among the asyncio tasks that await the running one. */
struct await_cursor {
	struct {
		__u64 task;
		__u64 frame; /* Its outermost, where this phase begins. */
	} running[MAX_RUNNING_TASKS];
	struct await_route path; /* The one that is being followed. */
	__u64 first;             /* The task with which it began. */
	__u64 future;            /* The task or plain future that it has got to. */
	__u64 awaitable;         /* The next of that task's coroutines to push. */
	__u64 awaiter;           /* Of the future, as far as the search has got. */
	__u64 callback;
	__u64 callbacks; /* How many are yet to be examined. */
	__u64 number;
	__u64 job;   /* The future of the job that this thread runs, or 0. */
	__s32 state; /* Of the last generator. */
	__u32 route;
	__u32 running_count;
	__u8 active;
	__u8 is_task;
	__u8 is_searching;
	__u8 has_several;
	__u8 descends; /* Through coroutines that are running, and have switched to another greenlet. */
	__u8 seeks_job;
};

/* python_types.h: telling what an object is. */
struct type_search {
	__u64 object;
	__u64 type;
	struct known_type {
		__u64 key; /* Holds for one walk. */
		__u64 kind;
	} known[KNOWN_TYPES];
};

/* python_code.h: one str or bytes object of the target. */
struct string_reader {
	__u64 object;
	__u64 data; /* Where its characters are. */
	struct code_part part;
	__u32 index;  /* Which part of a code object it is. */
	__u32 peeked; /* So many of the object's first bytes are in w->text. */
};

/* python_code.h: a hash under way, and the bytes of w->text to add to it. */
struct text_hash {
	__u64 value;
	__u32 start;
	__u32 size;
};

/* python_mend.h: a chain that counts only once it has led to outer_frame. */
struct chain_doubt {
	__u64 outer_frame;
	__u64 active;
};

/* python_mend.h: looking among the native frames for the caller of an activation that is not linked yet. */
struct unborn_search {
	__u64 cframe;
	__u64 outer_cframe; /* The result: where to start the walk instead. */
	__u64 native_frame; /* The last one tried. */
};

/* python_mend.h: looking among the registers for the frame that resumed a generator. */
struct caller_search {
	__u64 generator; /* Its frame. */
	__u64 candidate;
	__u64 found;
};

struct python_state {
	/* The inputs. */
	struct py_runtime runtime;
	struct py_layout layout;
	struct py_asyncio asyncio; /* Only with `async`. */
	__u64 salt;
	__u32 layout_id;
	__u32 runtime_index;

	struct python_chain chain; /* The result. */
	__u64 interp;              /* The thread's PyInterpreterState. */
	__u64 gil;                 /* That one's GIL, or 0. */
	__u64 frame;               /* The one that is being pushed. */
	struct frame_code code;    /* The argument and result of identify_code. */
	__u32 code_bytes_used;     /* Of w->code_bytes. */
	__u32 walk_number;         /* What was read in any other walk may have changed. */
	__u32 code_counter;        /* As the walk began; 0 if it is not known. */

	struct tstate_search search;
	struct frame_cursor cursor;
	__u64 locals;           /* The argument of push_class: a frame's variables. */
	__u64 innermost_locals; /* Those of the first frame since this was last zeroed. */
	struct await_cursor await;
	struct type_search types;
	struct string_reader string;
	struct text_hash hash;
	struct chain_doubt doubt;
	struct unborn_search unborn;
	struct caller_search caller;
};

struct walk {
	/* The inputs. */
	struct registers registers;
	__u64 thread_pointer;
	__u64 futex;
	void *env;
	__u64 id; /* In BPF, of its workspace. */
	__u32 async;
	__u32 classes;
	__u32 is_hasty; /* See pop_plain_frame. */
	__u32 may_presume;
	__u32 max_effort;      /* 0 is no limit. */
	__u32 effort;          /* Reads of the target's memory so far, and other work counted as so many. */
	__u32 missed_register; /* An output: some rule asked for one that is not known. */
	__u32 urgent;          /* An output: user space should look soon. */

	struct eval_anchor anchor;
	struct code_mapping mapping; /* The last one used. */
	struct unwind_rule rule;
	__u64 lookup_pc;
	__u64 cfa;
	__u64 pin;
	__u32 pin_index;
	struct python_state py;

	__u8 tstate[2 * OBJECT_READ];
	__u8 small_frame[2 * OBJECT_READ];
	__u8 code_object[2 * OBJECT_READ];
	__u64 text[(OBJECT_READ + HASHED_BYTES) / 8 + 4];
	struct recent_file recent_files[RECENT_FILES];
	struct window window;

	struct sample_event sample;
	union stack_entry entries[MAX_ENTRIES];

	struct code_event code_event;
	__u8 code_bytes[PART_COUNT * MAX_SENT_PART];

	struct known_code known[KNOWN_SETS][2];
#ifndef __bpf__
	__u64 frame_addresses[MAX_PYTHON_ENTRIES]; /* For each entry. */
#endif
};

enum rule_search {
	RULE_FOUND, /* Perhaps RULE_NONE. */
	RULE_LATER, /* The table is not at hand. */
	RULE_NOT_CODE,
};

WALK_INLINE bool env_read(struct walk *w, void *to, __u32 size, __u64 from);
WALK_INLINE bool env_knows_tag(struct walk *w, __u64 tag);
/* Passes on w->code_event and the bytes after it. */
WALK_INLINE void env_send_code(struct walk *w, __u32 size);

WALK_INLINE bool is_over_effort(const struct walk *w)
{
	return w->max_effort && w->effort > w->max_effort;
}

/* 0 if the word cannot be read. */
WALK_INLINE __u64 read_word(struct walk *w, __u64 address)
{
	__u64 word;

	return env_read(w, &word, sizeof(word), address) ? word : 0;
}

WALK_INLINE bool window_holds(const struct window *window, __u64 address, __u32 size)
{
	__u64 offset = address - window->start;

	return offset < window->size && offset + size <= window->size;
}

WALK_INLINE const __u8 *window_at(const struct window *window, __u64 address)
{
	__u64 offset = address - window->start;

	OPAQUE(offset);
	return window->bytes + (offset & (READ_GRANULE - 1));
}

WALK_INLINE bool window_fill(struct walk *w, __u64 start, __u64 size)
{
	w->window.size = 0;
	OPAQUE(size);
	if (size > READ_GRANULE || !env_read(w, w->window.bytes, size, start))
		return false;
	w->window.start = start;
	w->window.size = size;
	return true;
}

typedef __u64 unaligned_u64 __attribute__((aligned(1), may_alias));
typedef __u32 unaligned_u32 __attribute__((aligned(1), may_alias));

/* BPF allows unaligned loads from maps, but clang would split them into bytes. */
#ifdef __bpf__
#define LOAD(bits, pointer) (*(const __u##bits __attribute__((may_alias)) *)(pointer))
#define STORE(bits, pointer) (*(__u##bits __attribute__((may_alias)) *)(pointer))
#else
#define LOAD(bits, pointer) (*(const unaligned_u##bits *)(pointer))
#define STORE(bits, pointer) (*(unaligned_u##bits *)(pointer))
#endif

/* Fields of a struct that was copied to a buffer of at least 2 * OBJECT_READ bytes. */
#define FIELD_AT(bytes, offset) ((const __u8 *)(bytes) + ((__u32)(offset) & (OBJECT_READ - 1)))
#define FIELD64(bytes, offset) LOAD(64, FIELD_AT(bytes, offset))
#define FIELD32(bytes, offset) LOAD(32, FIELD_AT(bytes, offset))
#define FIELD8(bytes, offset) (*FIELD_AT(bytes, offset))

WALK_INLINE bool read_object(struct walk *w, void *to, __u64 size, __u64 address)
{
	OPAQUE(size);
	return size <= OBJECT_READ && env_read(w, to, size, address);
}

WALK_INLINE __u64 mix(__u64 hash, __u64 value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 29;
}
