/*
 * How many cores each line kept busy, with the pools that worked for it: its CPU time, over the time in which
 * it had a tick on any CPU or was waiting for one. Of a pool of processes, it also tells what went to
 * pickling and start-up, and for how long one worker ran alone. It watches a dataset being read.
 */
#pragma once

#include "reading/reading.h"

struct cores_row {
	u32 line;
	u64 time;
	u64 in_pools;
	u64 elapsed;
	u64 covered_to;
	/* The rest is of pools of processes. */
	u64 pickling;
	u64 starting;
	u64 alone;   /* Elapsed time in which one worker went on after the others had stopped. */
	u32 workers; /* The most that were busy at once. */
};

struct cores {
	struct hashmap places;      /* By process and Python stack. */
	struct hashmap busy;        /* By Python stack, stretch of time and worker process. */
	VEC(struct cores_row) rows; /* After cores_finish(): the lines that used a pool, most time first. */
};

void cores_init(struct cores *cores);
void cores_free(struct cores *cores);

/* Takes what a dataset's watcher gets. */
void cores_add(struct cores *cores, const struct dataset *dataset, const struct sample *sample);
void cores_finish(struct cores *cores, const struct reading *reading);
