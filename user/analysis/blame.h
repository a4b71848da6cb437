/* Which functions a sample is charged to, and what kind of time it is. */
#pragma once

#include "profile/profile.h"

enum cost {
	COST_INTERPRETER, /* CPython itself, and the C library on its behalf. */
	COST_NATIVE,      /* An extension or another library, and whatever that calls in user space. */
	COST_KERNEL,
	COST_RUNNABLE,
	COST_SLEEPING,
	COST_GIL_WAIT,
	COST_COUNT,
};

/* A gil-wait stack is two threads' stacks. The other modes ignore this. */
enum blame_side {
	BLAME_HOLDER,
	BLAME_WAITER,
};

struct blame {
	size_t begin, end; /* The positions of the side's frames. */
	u32 python;        /* The innermost Python frame, or 0. */
	u32 leaf;          /* The native or kernel frame that was running or blocked, or 0. */
};

/* Both take a root-first list of frames. The cost needs them as recorded, with none hidden. */
struct blame blame_frames(const struct profile *profile, const id_vec *frames, u32 state,
                          enum blame_side side);
enum cost blame_cost(const struct profile *profile, const id_vec *frames, u32 state, enum blame_side side);

const char *cost_name(enum cost cost);
