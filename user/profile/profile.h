/*
 * The one sample model. A sample says that an owner (a thread or a task) spent some amount of something in a
 * stack; its stream says of what. Samples repeat themselves endlessly, so all but their numbers is kept in
 * the tables of a profile, in which equal entries share one id. The samples themselves pass by, and are not
 * stored here.
 *
 * Id 0 of every table is the empty entry. Adding to a table moves its entries, but a string's text stays
 * where it is.
 */
#pragma once

#include "base/hashmap.h"
#include "profile/markers.h"
#include "profile/mode.h"
#include "profile/sources.h"

/* The values of these enums are part of the capture format. */

enum frame_kind {
	FRAME_MARKER, /* Not code: "[truncated]", "[gc]", a process, a thread. */
	FRAME_PYTHON,
	FRAME_NATIVE,
	FRAME_KERNEL,
	FRAME_KIND_COUNT,
};

enum frame_flag {
	FRAME_UNNAMED = 1,   /* No symbol covers it: the name is made of its object and function start. */
	FRAME_INLINED = 2,   /* Inlined into the frame above it. */
	FRAME_CUT = 4,       /* A marker that stands for frames which are not known. */
	FRAME_NO_LINE = 8,   /* A Python frame whose line is not known. */
	FRAME_BUILTIN = 16,  /* A native function that Python calls by the name in `alias`. */
	FRAME_COMPILED = 32, /* A Python function that Cython, mypyc or numba has made native. */
};

enum object_role {
	OBJECT_OTHER,
	OBJECT_INTERPRETER, /* libpython, or a plain python executable. */
	OBJECT_EMBEDDER,    /* A host program with the interpreter linked in. */
	OBJECT_LIBC,        /* The C library, its loader and the vDSO. */
	OBJECT_KERNEL,
	OBJECT_ROLE_COUNT,
};

enum stream_unit {
	UNIT_TIME, /* Nanoseconds. */
	UNIT_COUNT,
	UNIT_BYTES,
};

enum stream_shape {
	SHAPE_POINTS, /* A sample stands for an amount at its time. */
	SHAPE_SPANS,  /* For a stretch as long as its weight, which ends at its time. */
	SHAPE_GAUGE,  /* It has no stack, and its weight is a level, such as a process's memory. */
};

enum stack_owner {
	OWNER_THREAD,
	OWNER_TASK,
	OWNER_GREENLET,
};

/* What a second stack is to the sample's own. */
enum related_role {
	ROLE_NONE,
	ROLE_GIL_HOLDER,
	ROLE_WAKER,
	ROLE_POOL_CALLER, /* The Python code for which a pool's thread is inferred to work. */
};

/* Every u32 that is named for a piece of text is a string id. No struct has hidden padding. */

struct profile_object {
	u32 path;
	u32 build_id; /* In hexadecimal. */
	u32 role;
};

struct profile_frame {
	/* Native: a virtual address in the object's file; in a caller, one byte before the return address. */
	u64 address;
	u32 offset; /* Of `address` from the function's start. */
	u32 name;
	u32 file;
	u32 line;
	u32 first_line; /* Where the function is defined. */
	u32 object;     /* Of a Python frame: its interpreter. */
	u16 kind;
	u16 marker; /* Its enum marker_kind, if it is one. */
	u32 flags;
	/* Of a built-in, what Python calls it. Of a method named for the class of `self`, its name as
	 * defined. */
	u32 alias;
	u32 source; /* Of a Python frame: its file's digest or the reason for having none, as in sources.h. */
};

/* A stack is its innermost frame and the stack of its caller, whose id is always smaller. */
struct profile_stack {
	u32 caller;
	u32 frame;
};

/* One program image: exec starts another. */
struct profile_process {
	u64 started; /* Unix time in nanoseconds of the fork or exec, or of when we first saw it. */
	u32 pid;
	u32 name;   /* The kernel's comm. */
	u32 script; /* The script's or module's name. Other arguments are never recorded. */
	u32 python; /* "3.13.1", or empty. */
	u32 cgroup;
	u32 container;
	u32 workload; /* The name that the container shares with its replicas. */
	u32 pod;      /* "NAMESPACE/NAME". */
};

/* A thread that is renamed gets another entry: (process, tid) is its identity. */
struct profile_thread {
	u32 process;
	u32 tid;
	u32 comm;
	u32 python_name;
	u32 task; /* If not empty, the owner is this suspended task of the thread. */
};

/* A list of keys and values, built as stacks are: `rest` has a smaller id. */
struct profile_label {
	u32 rest;
	u32 key;
	u32 value;
};

/* One source of samples. Unlike the tables, streams stay when the profile is cleared. */
struct profile_stream {
	u64 period; /* How much of the unit passes between two samples; 0 if nothing is left out. */
	u32 unit;
	u32 shape;
	char name[48];
};

struct sample {
	u64 time;   /* Unix time in nanoseconds. */
	u64 weight; /* In the stream's unit. */
	u64 since;  /* When the thread's wait began, or 0 if that is not known. Captures do not keep it. */
	u32 thread;
	u32 stack;   /* A thread that is not running ends it with a marker of its state. */
	u32 related; /* Another stack, or 0 if that is not known. */
	u32 labels;
	u32 waits; /* How many waits begin in it. A long one comes in several samples. */
	u32 gil;   /* Tells apart the GILs of one process. Captures do not keep it. */
	u16 stream;
	u16 cpu;
	u8 state;
	u8 role;
	bool holds_gil;
	bool is_measured; /* The owner spent just this span in this stack. Otherwise the weight is an
	                     estimate. */
};

/* The keys of labels: what a sleeping thread waits for, and the other end of its socket. */
#define LABEL_WAIT "wait"
#define LABEL_PEER "peer"
/* Its spans have no stack. Each is the long time that a thread took to get back to epoll. */
#define STREAM_STRETCHES "between-polls"
#define STREAM_TIMER "cpu-clock"
#define STREAM_TOUCHES "first-touch"
#define STREAM_RSS "rss"

typedef void sample_fn(void *context, const struct sample *sample);

struct profile_info {
	u64 started; /* Unix time in nanoseconds. */
	u64 ended;
	u64 clock_offset; /* Unix time less CLOCK_MONOTONIC. */
	u64 period;       /* Nanoseconds between CPU samples. */
	u32 mode;
	u32 format; /* The oldest capture format among its sources; 0 while it is being recorded. */
	char host[65];
	struct profile_stream
	        shown; /* Of a dataset: the event that its weights count. No name if they are time. */
};

#define PROFILE_TABLE(type)                                                                                  \
	struct {                                                                                             \
		type *items;                                                                                 \
		size_t len;                                                                                  \
		size_t cap;                                                                                  \
		struct hashmap ids;                                                                          \
	}

struct profile {
	struct profile_info info;
	counter_vec counters;
	VEC(struct profile_stream) streams;
	struct sources sources; /* Like streams, they stay when the profile is cleared. */
	PROFILE_TABLE(char *) strings;
	PROFILE_TABLE(struct profile_object) objects;
	PROFILE_TABLE(struct profile_frame) frames;
	PROFILE_TABLE(struct profile_stack) stacks;
	PROFILE_TABLE(struct profile_process) processes;
	PROFILE_TABLE(struct profile_thread) threads;
	PROFILE_TABLE(struct profile_label) labels;
	size_t string_bytes;
	u32 epoch; /* Rises when the tables are cleared: ids from an earlier epoch are void. */
};

/* Longer text is cut, and ends in "...". */
#define PROFILE_MAX_STRING 16384
#define PROFILE_MAX_DEPTH 8192
#define PROFILE_MAX_LABELS 32
#define PROFILE_MAX_STREAMS 1024

void profile_init(struct profile *profile);
void profile_free(struct profile *profile);
/* Goes on with empty tables, and the same info, streams and counters. The caller frees `old`, which gets the
 * rest. */
void profile_restart(struct profile *profile, struct profile *old);
/* Roughly the bytes that the tables hold. */
size_t profile_size(const struct profile *profile);

/* Every string passes through text_printable(), so a format need only escape its own syntax. */
u32 profile_add_bytes(struct profile *profile, const char *text, size_t size);
u32 profile_add_string(struct profile *profile, const char *text);
u32 profile_add_object(struct profile *profile, struct profile_object object);
u32 profile_add_frame(struct profile *profile, struct profile_frame frame);
/* With NULL, the kind's usual text. */
u32 profile_add_marker(struct profile *profile, enum marker_kind kind, const char *text);
u32 profile_add_stack(struct profile *profile, u32 caller, u32 frame);
u32 profile_add_process(struct profile *profile, struct profile_process process);
u32 profile_add_thread(struct profile *profile, struct profile_thread thread);
u32 profile_add_label(struct profile *profile, struct profile_label label);
u16 profile_add_stream(struct profile *profile, struct profile_stream stream);
/* The two streams of time: the timer's ticks, and what the scheduler reports. */
u16 profile_add_timer(struct profile *profile, u64 period, enum profile_mode mode);
u16 profile_add_scheduler(struct profile *profile);
/* That of suspended tasks and greenlets, whose time overlaps and is no thread's. */
u16 profile_add_awaits(struct profile *profile);
#define STREAM_AWAITS "awaits"

static inline const struct mode *profile_mode(const struct profile *profile)
{
	return mode_info(profile->info.mode);
}

static inline const char *profile_string(const struct profile *profile, u32 id)
{
	return profile->strings.items[id];
}

/* The innermost frame of a stack. */
static inline const struct profile_frame *profile_leaf(const struct profile *profile, u32 stack)
{
	return &profile->frames.items[profile->stacks.items[stack].frame];
}

/* The outer part of a stack, down to its innermost Python frame. 0 if it has none. */
static inline u32 profile_python_part(const struct profile *profile, u32 stack)
{
	while (stack && profile_leaf(profile, stack)->kind != FRAME_PYTHON)
		stack = profile->stacks.items[stack].caller;
	return stack;
}

/* The string that a list of labels has for the key, or 0. */
static inline u32 profile_label(const struct profile *profile, u32 labels, const char *key)
{
	while (labels && strcmp(profile_string(profile, profile->labels.items[labels].key), key) != 0)
		labels = profile->labels.items[labels].rest;
	return profile->labels.items[labels].value;
}

/* Replaces `frames` with the stack's frame ids, root first. */
void profile_unfold(const struct profile *profile, u32 stack, id_vec *frames);

/* The Python name if it is known, else the kernel's. */
const char *profile_thread_name(const struct profile *profile, u32 thread);
/* The frame's object without its directory. */
const char *profile_object_name(const struct profile *profile, const struct profile_frame *frame);
/* "qualname (path:line)", "symbol (object)" or "symbol_[k]". The caller frees it. */
NEVER_NULL char *profile_frame_text(const struct profile *profile, u32 frame);
