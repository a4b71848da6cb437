/*
 * The timed modes' view of threads that are off the CPU now. BPF can walk a stack only as its thread
 * leaves, so the stacks of those that left before the start, or were not walked then, are read from here.
 */
#pragma once

#include "kernel/programs.h"
#include "sampler/pipeline.h"

/* With the age that a block must have, this finds every block before it is LONG_BLOCK_NS old. */
#define SLEEPERS_INTERVAL (20 * NS_PER_MS)

struct sleepers {
	struct programs *programs;
	struct tracker *tracker;
	struct user_walker *walker;
	struct pipeline *pipeline; /* Takes the records that stand in for BPF's. */
	bool async;
};

/* Begins to follow every selected thread, from `now`. */
int sleepers_start(struct sleepers *sleepers, u64 now, struct error *error);
/* Call it just after the ring has been drained. Returns whether some block may still need it. */
bool sleepers_sweep(struct sleepers *sleepers);
/* Reports the blocks that are going on. */
void sleepers_report(struct sleepers *sleepers, u64 now);
/* After sampling has stopped: accounts for the rest of every thread's time. */
void sleepers_finish(struct sleepers *sleepers, u64 now);
