/* What findings need, and a reading does not keep. It watches a dataset being read. */
#pragma once

#include "dataset/dataset.h"

/* Both stacks are as they were recorded, down to their Python frames. */
struct gil_pair {
	u32 thread;
	u32 waiter;
	u32 holder;
};

struct raise_key {
	u32 thread;
	u32 stack;
	u32 class;
};

/* One thread, as a fatal signal came. */
struct last_stack {
	u64 time;
	u32 thread;
	u32 stack;
};

struct process_ending {
	u64 time;
	u32 thread;
	u32 signal;
	bool lacked_memory;
};

/* The sums of SUPPLY_GAUGES, but for the quota, which is the latest. */
struct process_supply {
	u32 thread;
	u64 of[SUPPLY_GAUGE_COUNT];
};

struct clues {
	struct hashmap gil_waits; /* From a gil_pair to its time. */
	struct hashmap raises;    /* From a raise_key to its count. */
	struct hashmap supplies;  /* By PID. */
	VEC(struct last_stack) last_stacks;
	VEC(struct process_ending) endings;
};

void clues_init(struct clues *clues);
void clues_free(struct clues *clues);
/* Takes what a dataset's watcher gets. Returns whether that is of no use to any other table. */
bool clues_add(struct clues *clues, const struct profile *profile, const struct sample *sample);
