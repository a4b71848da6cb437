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

#define WALK_INLINE static inline __attribute__((always_inline))

#ifdef __bpf__
#define STEP(name)                                                                                           \
	WALK_INLINE int name##_body(struct walk *w);                                                         \
	__attribute__((noinline)) int name(__u32 cpu);                                                       \
	__attribute__((noinline)) int name(__u32 cpu)                                                        \
	{                                                                                                    \
		struct walk *w = walk_of(cpu);                                                               \
		return w ? name##_body(w) : 0;                                                               \
	}                                                                                                    \
	WALK_INLINE int name##_body(struct walk *w)
#define RUN(name, w) name((w)->sample.cpu)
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

/* Calls the step until it returns 0, and at most outer * 64 times. Two levels keep verification short. */
#define REPEATED(name, step, outer)                                                                          \
	STEP(name##_64)                                                                                      \
	{                                                                                                    \
		ROLLED for (int i = 0; i < 64; i++) if (!RUN(step, w)) return 0;                             \
		return 1;                                                                                    \
	}                                                                                                    \
	WALK_INLINE int name(struct walk *w)                                                                 \
	{                                                                                                    \
		ROLLED for (int i = 0; i < (outer); i++) if (!RUN(name##_64, w)) return 0;                   \
		return 1;                                                                                    \
	}

/* The most of a CPython struct that is read at once. A power of two. */
#define OBJECT_READ 256
#define RECENT_CODES 64
#define HASHED_BYTES 256

/* A copy of part of the target's memory. The slack lets the verifier see that every access fits. */
struct window {
	__u64 start;
	__u64 size;
	__u8 bytes[READ_GRANULE + 2 * OBJECT_READ];
};

/* A code object that this sample has already met. */
struct recent_code {
	__u64 address;
	__u64 tag;
	__u64 bytecode_copies;
	__u32 first_traceable;
	__u32 walk_number;
};

struct python_state {
	struct py_runtime runtime;
	struct py_layout layout;
	struct python_chain chain;
	struct tstate_slot slot;
	struct recent_code code; /* The result of identify_code. */
	__u64 salt;
	__u64 interp;
	__u64 frame;
	__u64 cframe;
	__u64 cframe_above; /* The next activation out, and its innermost frame. */
	__u64 cframe_end;
	__u64 unborn_cframe; /* One that was not linked yet, and the one to start from instead. */
	__u64 outer_cframe;
	__u64 outer_frame;
	__u64 last_stacked; /* The last frame that lay on the interpreter's own stack. */
	__u64 task;
	__u64 task_frame;
	__u64 awaitable;
	__u64 object; /* The argument of the steps that read a string. */
	__u64 object_data;
	__u64 hash;
	struct code_part part;
	__u32 part_index;
	__u32 frames;
	__u32 runtime_index;
	__u32 walk_number;
	__u32 sent;
	__u32 layout_id;
	__u8 after_pin;
	__u8 in_doubt;  /* The walk has yet to meet outer_frame. */
	__u16 in_tasks; /* The walk is among the tasks that await the running one. */
};

struct walk {
	/* The inputs. */
	struct registers registers;
	__u64 thread_pointer;
	__u64 futex;
	void *env;
	__u32 async;
	__u32 urgent; /* An output: user space should look soon. */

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
	__u64 text[(OBJECT_READ + 2 * HASHED_BYTES) / 8];
	struct recent_code recent[RECENT_CODES];
	struct recent_code recent_files[RECENT_CODES]; /* Likewise; the tag is the hash of the file's name. */
	struct window window;

	struct code_event code_event;
	__u8 code_bytes[PART_COUNT * MAX_SENT_PART];

	struct sample_event sample;
	union stack_entry entries[MAX_ENTRIES];
};

enum rule_search {
	RULE_FOUND, /* Perhaps RULE_NONE. */
	RULE_LATER, /* The table is not at hand. */
	RULE_NOT_CODE,
};

WALK_INLINE bool env_read(struct walk *w, void *to, __u32 size, __u64 from);
/* Sets w->rule for w->lookup_pc. */
WALK_INLINE enum rule_search env_find_rule(struct walk *w);
WALK_INLINE bool env_knows_tag(struct walk *w, __u64 tag);
/* Passes on w->code_event and the bytes after it. */
WALK_INLINE void env_send_code(struct walk *w, __u32 size);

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
#else
#define LOAD(bits, pointer) (*(const unaligned_u##bits *)(pointer))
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
