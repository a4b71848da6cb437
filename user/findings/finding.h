/* One thing that is wrong, in a sentence or two. */
#pragma once

#include "base/vec.h"

/* Each comes before the next, and among equals the one that costs most time comes first. */
enum finding_rank {
	RANK_ENDING,
	RANK_CAUSE,
	RANK_GROWTH,
	RANK_STARVED, /* It gets under a third of the CPU that it wants. */
	RANK_EFFECT,  /* It often follows from a cause, and then costs more time than that does. */
	RANK_SLOWED,  /* It gets more than that, and anything else is likelier to be the complaint. */
};

struct found {
	const char *kind; /* Scripts depend on these. */
	enum finding_rank rank;
	u64 cost; /* Nanoseconds, over all threads and tasks; 0 if it is not a matter of time. */
	u32 line; /* A frame, or 0. */
	u32 pid;  /* Of one that is about a single process. */
	char *text;
	char *more;   /* The options of the command that shows more. */
	bool is_live; /* That is a whole command for the running process, and not `report`. */
};

typedef VEC(struct found) found_vec;

#define FINDING_MEMORY "memory_growth"
#define FINDING_DESCRIPTORS "descriptor_growth"
#define FINDING_THREADS "thread_growth"
