/* Which functions a sample is charged to, and what kind of time it is. */
#pragma once

#include "analysis/origin.h"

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
	u32 python; /* The innermost Python frame, else the MARKER_NO_PYTHON that names the time, or 0. */
	u32 leaf;   /* The native or kernel frame that was running or blocked, or 0. */
};

/* Both take a root-first list of frames. The cost needs them as recorded, with none hidden. */
struct blame blame_frames(const struct profile *profile, const id_vec *frames, u32 state,
                          enum blame_side side);
enum cost blame_cost(const struct profile *profile, const id_vec *frames, u32 state, enum blame_side side);

struct blame_mine {
	u32 line; /* The innermost frame of mine, or 0. */
	u32 call; /* What it had called: a library's function, a native one or a system call. May be 0. */
};

/* Takes one thread's frames, root first and without call glue. */
struct blame_mine blame_mine(const struct profile *profile, const u32 *frames, size_t count);

static inline bool cost_is_waiting(enum cost cost)
{
	return cost > COST_KERNEL;
}

const char *cost_name(enum cost cost);
