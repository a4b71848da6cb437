/*
 * Finds the parked greenlets of a live process, from greenlet 2.0 on. Nothing lists them. But the state of
 * each is a C++ object from CPython's allocator of small blocks, whose pools have one size of block and say
 * which (Objects/obmalloc.c). A census of memory finds the pools of the right size, and a listing reads only
 * those.
 */
#pragma once

#include "python/containers.h"

/* Zeroed to start with, but for the first two. */
struct greenlet_census {
	u64 code_start, code_end; /* Of greenlet's extension module. */
	address_vec pools;
	address_vec found;   /* By the census that is under way. */
	u64 cursor;          /* Where that goes on. */
	u64 vtables[2];      /* Of the two classes, a thread's main greenlet and the others, */
	u32 sizes[2];        /* and their blocks' sizes. */
	bool has_seen_pools; /* Otherwise the process uses another allocator. */
};

/* To switch to a greenlet is to copy its part of the C stack back. Until then that lies elsewhere. */
struct parked_greenlet {
	u64 frame; /* Its innermost. */
	u64 stack_start;
	u64 stack_copy;
	u64 stack_saved;
};

void greenlet_census_free(struct greenlet_census *census);
/* Does a few milliseconds of it. Returns true if that has completed one. */
bool greenlet_census_step(struct greenlet_census *census, const struct py_reader *py);
/* Replaces `states` with those of the greenlets that have started and not ended. */
void greenlets_list(struct greenlet_census *census, const struct py_reader *py, address_vec *states);

/* The state of a greenlet.greenlet. */
u64 greenlet_state(const struct py_reader *py, u64 object);
/* False if it is running, or has ended. */
bool greenlet_read(const struct py_reader *py, u64 state, struct parked_greenlet *parked);
