/*
 * The longest single events: blocks, garbage collections, and stretches in which an event loop did not get
 * back to its poll. It watches a dataset being read, and its memory follows the distinct stacks.
 */
#pragma once

#include "analysis/view.h"

#define STALL_LEAST (50 * NS_PER_MS)
/* Of one kind in one stack, only the longest are kept, but all are counted. */
#define STALL_MOST_ALIKE 100

enum stall_kind {
	STALL_BLOCK,
	STALL_GC,
	STALL_LOOP,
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
};

struct stalls {
	struct dataset *dataset;
	struct hashmap threads;
	struct hashmap groups;
	VEC(struct stall) found; /* Longest first, after stalls_finish(). */
	u64 count;
};

void stalls_init(struct stalls *stalls, struct dataset *dataset);
void stalls_free(struct stalls *stalls);

/* Takes what a dataset's watcher gets. */
void stalls_add(struct stalls *stalls, const struct sample *sample);
/* Call it after reading_select(), and before reading_simplify(). */
void stalls_finish(struct stalls *stalls, const struct view_options *options);

/* "block", "gc" or "loop". */
const char *stall_name(enum stall_kind kind);
