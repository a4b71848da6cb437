/*
 * Finds the parked greenlets of a live process, from greenlet 2.0 on. Nothing lists them. But the state of
 * each is a C++ object from CPython's allocator of small blocks (arenas.h). The first listing surveys every
 * arena for pools of the right size. Later ones read those pools, and survey the arenas that have changed.
 * A free-threaded build has mimalloc's pages in their place.
 */
#pragma once

#include "python/arenas.h"

struct arena_survey {
	struct arena seen;
	bool is_candidate[MOST_POOLS];
};

/* Zeroed to start with, but for the first two. */
struct greenlet_census {
	u64 code_start, code_end; /* Of greenlet's extension module. */
	arena_vec arenas;
	VEC(struct arena_survey) surveys; /* Of each of those. */
	size_t next_in_turn;
	u64 vtables[2]; /* Of the two classes, a thread's main greenlet and the others, */
	u32 sizes[2];   /* and their blocks' sizes. */
};

/* To switch to a greenlet is to copy its part of the C stack back. Until then that lies elsewhere. */
struct parked_greenlet {
	u64 frame; /* Its innermost. */
	u64 stack_start;
	u64 stack_copy;
	u64 stack_saved;
};

void greenlet_census_free(struct greenlet_census *census);
/*
 * Replaces `states` with those of the greenlets that have started and not ended. Returns false if they cannot
 * be found, since the process uses another allocator or its pages are too many.
 */
bool greenlets_list(struct greenlet_census *census, const struct runtime *runtime, const struct py_reader *py,
                    address_vec *states);

/* The state of a greenlet.greenlet. */
u64 greenlet_state(const struct py_reader *py, u64 object);
/* False if it is running, or has ended. */
bool greenlet_read(const struct py_reader *py, u64 state, struct parked_greenlet *parked);
