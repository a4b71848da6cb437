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
	FRAME_PASSES_ON =
	        64, /* A decorator's line that calls the decorated function with its own arguments. */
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
	/* The Python code for which a pool's thread is inferred to work. It may end in a marker_hands_on(),
	 * for other kinds of worker. */
	ROLE_POOL_CALLER,
	ROLE_LOCK_HOLDER,
};

/* The marker that stands between a waiter's stack and that of the thread which it waited for. */
static inline enum marker_kind role_marker(enum related_role role)
{
	return role == ROLE_GIL_HOLDER ? MARKER_GIL_HOLDER : MARKER_WOKEN_BY;
}

/* Why a recording ended. */
enum ending {
	ENDING_UNKNOWN,
	ENDING_TARGET,  /* The processes ended. */
	ENDING_CLOCK,   /* It had lasted for as long as was asked. */
	ENDING_STOPPED, /* By a signal, or by the program that controlled it. */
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
	/* Of a library's method that is named for another class: where that is defined. The line may be 0. */
	u32 class_file;
	u32 class_line;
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

struct request_facts;

struct sample {
	u64 time;   /* Unix time in nanoseconds. */
	u64 weight; /* In the stream's unit. */
	union {
		u64 since; /* When the thread's wait began, or 0 if that is not known. Captures do not keep
		              it. */
		const struct request_facts *facts; /* In the stream of requests: see request.h. */
	};
	u64 held_up; /* Of a tick: for how long since its last one the thread had to wait for a CPU, if that
	                is much. */
	u32 thread;
	u32 stack;   /* A thread that is not running ends it with a marker of its state. */
	u32 related; /* Another stack, or 0 if that is not known. */
	u32 labels;
	u32 waits;   /* How many waits begin in it. A long one comes in several samples. */
	u32 request; /* The id of the one that it is part of, or 0. */
	u32 gil;     /* Tells apart the GILs of one process. Captures do not keep it. */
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
#define LABEL_EXCEPTION "exception"
/* What a holder of a lock, or an event loop, may wait for besides. */
#define WAIT_FOR_GIL "gil"
#define WAIT_FOR_CPU "cpu"
/* Its spans have no stack. Each is the long time that a thread took to get back to its event loop's poll. */
#define STREAM_STRETCHES "between-polls"
/* Parts of waits for a lock. Each has the holder's stack as the related one, and the labels of its wait. */
#define STREAM_HOLDERS "holders"
#define STREAM_TIMER "cpu-clock"
#define STREAM_TOUCHES "first-touch"
#define STREAM_RSS "rss"
/* The gauges that go with it: its part that is files and shared memory, and two counts. */
#define SIDE_GAUGES                                                                                          \
	{                                                                                                    \
		"rss-files", "descriptors", "threads"                                                        \
	}
enum side_gauge {
	GAUGE_FILES,
	GAUGE_DESCRIPTORS,
	GAUGE_THREADS,
	SIDE_GAUGE_COUNT,
};
/*
 * Gauges of what a process's CPUs had to give. The first four count since the last reading: the periods of
 * its cgroup's quota and those that were throttled, and the milliseconds of the CPUs that it may run on. The
 * quota is in thousandths of a core.
 */
#define SUPPLY_GAUGES                                                                                        \
	{                                                                                                    \
		"cpu-periods", "cpu-throttled", "cpus-busy", "cpus-idle", "cpu-quota"                        \
	}
enum supply_gauge {
	SUPPLY_PERIODS,
	SUPPLY_THROTTLED,
	SUPPLY_BUSY,
	SUPPLY_IDLE,
	SUPPLY_QUOTA,
	SUPPLY_GAUGE_COUNT,
};
/* A gauge: the signal that has ended a process, plus ENDED_FOR_MEMORY if the kernel sent it to free some. */
#define STREAM_ENDING "ending"
#define ENDED_FOR_MEMORY 0x100
/* Where each thread was as that signal came. */
#define STREAM_FATAL "fatal-signal"
#define STREAM_EXCEPTIONS "exceptions"
/* One reading of a heap. A stack is the path to a holder, and ends in a type. */
#define STREAM_HELD "held"

typedef void sample_fn(void *context, const struct sample *sample);

struct profile_info {
	u64 started; /* Unix time in nanoseconds. */
	u64 ended;
	u64 clock_offset; /* Unix time less CLOCK_MONOTONIC. */
	u64 period;       /* Nanoseconds between CPU samples. */
	u32 mode;
	u32 ending; /* An enum ending. */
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

/* What known/code.h has found out about a frame: a bit for each trait. */
struct frame_traits {
	u32 asked[3];
	u32 found[3];
	u8 origin;
};

typedef VEC(struct frame_traits) traits_vec;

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
	traits_vec *traits; /* By frame id. A cache, which may be filled through a const profile. */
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
/* The labels of a wait. The peer may be NULL. */
u32 profile_add_wait(struct profile *profile, const char *kind, const char *peer);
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

/* Of a dataset: whether its weights are those of STREAM_HELD. */
static inline bool profile_shows_heap(const struct profile *profile)
{
	return strcmp(profile->info.shown.name, STREAM_HELD) == 0;
}

static inline const char *profile_string(const struct profile *profile, u32 id)
{
	return profile->strings.items[id];
}

static inline const struct profile_process *profile_process_of(const struct profile *profile, u32 thread)
{
	return &profile->processes.items[profile->threads.items[thread].process];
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

/* One stack beneath another, with a marker's frame between them. */
u32 profile_join(struct profile *profile, u32 outer, u32 marker, u32 inner);
/* A stack and its related stack as one, for a format that has no place for the second. */
u32 profile_flatten(struct profile *profile, u32 stack, enum related_role role, u32 related);

/* Replaces `frames` with the stack's frame ids, root first. */
void profile_unfold(const struct profile *profile, u32 stack, id_vec *frames);

/* The Python name if it is known, else the kernel's. */
const char *profile_thread_name(const struct profile *profile, u32 thread);
/* The frame's object without its directory. */
const char *profile_object_name(const struct profile *profile, const struct profile_frame *frame);
/* "qualname (path:line)", "symbol (object)" or "symbol_[k]". The caller frees it. */
NEVER_NULL char *profile_frame_text(const struct profile *profile, u32 frame);
