/* The lines that add to a heap's growing containers, as watchpoints on their lengths show them. This needs
 * BPF. */
#pragma once

#include "heap/holders.h"
#include "heap/reader.h"

/* Stands for a place, for the lines that start threads. */
#define PLACE_OF_THREADS UINT32_MAX

struct adder {
	u32 place;
	u32 frame; /* In the reader's profile: the user's innermost line, or else Python's. */
	u64 count;
};

typedef VEC(struct adder) adder_vec;

struct adders {
	adder_vec lines;      /* The busiest first. */
	struct error failure; /* Empty unless watching has failed, and will not be tried again. */
};

/*
 * Watches what grows until the Unix time, and for the least time at least, unless a signal comes on the
 * descriptor. With nothing to watch, it returns at once.
 */
void adders_watch(struct adders *adders, struct heap_reader *reader, const struct holders *holders, u64 until,
                  u64 least, int stop);
/* Once the last reading is in: tasks that pile up are in no container, so their line is the one that they
 * wait at. */
void adders_add_tasks(struct adders *adders, const struct places *places, const struct holders *holders);
