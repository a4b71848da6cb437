/* Which functions a sample is charged to, and what kind of time it is. */
#pragma once

#include "reading/origin.h"

enum cost {
	COST_INTERPRETER, /* CPython itself, and the C library on its behalf. */
	COST_NATIVE,      /* An extension or another library, and whatever that calls in user space. */
	COST_KERNEL,
	COST_RUNNABLE,
	COST_SLEEPING,
	COST_GIL_WAIT,
	COST_COUNT,
};

struct blame {
	u32 python; /* The innermost Python frame, else the MARKER_NO_PYTHON that names the time, or 0. */
	u32 leaf;   /* The native or kernel frame that was running or blocked, or 0. */
};

/* Each takes one thread's frames, root first. */
struct blame blame_frames(const struct profile *profile, const id_vec *frames, u32 state);
/* This needs every frame. If they are those of the GIL's holder, the state is the waiter's, and does not
 * count. */
enum cost blame_cost(const struct profile *profile, const id_vec *frames, u32 state, bool is_holder);

struct blame_mine {
	u32 line; /* The frame of mine that is charged, or 0. */
	u32 call; /* What it had called: a library's function, a native one or a system call. May be 0. */
};

/*
 * How many of a thread's frames lead down to the one that is charged, or 0. That is the innermost of mine but
 * for those that only pass a call on: a decorator's, and middleware between two layers of a framework.
 */
size_t blame_charged(const struct profile *profile, const u32 *frames, size_t count);
/* This needs the call glue removed. */
struct blame_mine blame_mine(const struct profile *profile, const u32 *frames, size_t count);

static inline bool cost_is_waiting(enum cost cost)
{
	return cost > COST_KERNEL;
}

const char *cost_name(enum cost cost);
