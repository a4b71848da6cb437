/*
 * The longest single events: blocks, garbage collections, and stretches in which an event loop did not get
 * back to its poll. It watches a dataset being read, and its memory follows the distinct stacks.
 */
#pragma once

#include "reading/reading.h"

#define STALL_LEAST (50 * NS_PER_MS)
/* Of one kind in one stack, only the longest are kept, but all are counted. */
#define STALL_MOST_ALIKE 100

enum stall_kind {
	STALL_BLOCK,
	STALL_GC,
	STALL_LOOP,
};

/* What held a loop up, if that was none of its own code. */
enum stall_cause {
	CAUSE_OWN,
	CAUSE_GIL, /* The stall's stack is the holder's, or 0 if that is not known. */
	CAUSE_CPU, /* It has no stack. */
};

struct stall {
	u64 began; /* Unix time. */
	u64 duration;
	u64 alike; /* How many there are of its kind at its line, with itself. */
	u32 kind;
	u32 thread;
	u32 stack;
	u32 labels;
	u32 ticks; /* Of a collection. */
	u32 cause;
};

struct stalls {
	const struct profile *profile;
	struct hashmap threads;
	struct hashmap groups;
	VEC(struct stall) found; /* Longest first, after stalls_finish(). */
	u64 count;
};

void stalls_init(struct stalls *stalls);
void stalls_free(struct stalls *stalls);

/* Takes what a dataset's watcher gets. */
void stalls_add(struct stalls *stalls, const struct dataset *dataset, const struct sample *sample);
void stalls_finish(struct stalls *stalls, const struct reading *reading);

/* "block", "gc" or "loop". */
const char *stall_name(enum stall_kind kind);
/* What it waited for, as LABEL_WAIT says it; or "". */
const char *stall_wait(const struct profile *profile, const struct stall *stall);
/* "blocked: lock", for people. The caller frees it. */
NEVER_NULL char *stall_describe(const struct profile *profile, const struct stall *stall);
