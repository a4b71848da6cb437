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
	snapshot_vec listed;             /* Those from `next` on are yet to be read. */
	VEC(struct file_question) waits; /* Of each. */
	size_t next;
	u64 skipped_walks; /* As BPF had counted them when no block was left without a stack. */
	byte_vec record;
	byte_vec stack;
};

/* Begins to follow every selected thread, from `now`. */
int sleepers_start(struct sleepers *sleepers, u64 now, struct error *error);
/* Accepts a zeroed struct. */
void sleepers_free(struct sleepers *sleepers);
/* Lists the blocks that lack a stack, unless some are listed already. */
void sleepers_sweep(struct sleepers *sleepers, u64 now);
bool sleepers_can_read(const struct sleepers *sleepers);
/* Reads listed stacks for a few milliseconds. The ring must have been drained since they were listed. */
void sleepers_read(struct sleepers *sleepers);
/* Reports the blocks that are going on. */
void sleepers_report(struct sleepers *sleepers, u64 now);
/* After sampling has stopped: accounts for the rest of every thread's time. */
void sleepers_finish(struct sleepers *sleepers, u64 now);
