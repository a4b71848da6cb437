/*
 * How many cores each line kept busy, with the pools that worked for it: its CPU time, over the time in which
 * it had a tick on any CPU. It watches a dataset being read.
 */
#pragma once

#include "analysis/view.h"

struct cores_row {
	u32 line;
	u64 time;
	u64 in_pools;
	u64 elapsed;
	u64 covered_to;
};

struct cores {
	struct dataset *dataset;
	struct hashmap places;      /* By process and Python stack. */
	VEC(struct cores_row) rows; /* After cores_finish(): the lines that used a pool, most time first. */
};

void cores_init(struct cores *cores, struct dataset *dataset);
void cores_free(struct cores *cores);

/* Takes what a dataset's watcher gets. */
void cores_add(struct cores *cores, const struct sample *sample);
/* Call it after reading_select(). */
void cores_finish(struct cores *cores, const struct view_options *options);
