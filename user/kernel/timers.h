/*
 * The timer on each CPU. One with a fixed period would keep step with periodic work, and always find it at
 * the same point, or never. So these run a few percent fast, by an amount that is drawn afresh about once a
 * second, which also restarts them at a new phase. BPF passes over the ticks that are too many, at random.
 * What remains has the rate that was asked for, and each tick stands for one period.
 */
#pragma once

#include "kernel/perf_set.h"
#include "kernel/programs.h"

struct timers {
	struct perf_set set;
	struct programs *programs;
	u64 period;
	u64 next_draw;
	u16 random[3];
};

int timers_open(struct timers *timers, struct programs *programs, u64 period, u64 now, struct error *error);
/* This and the next accept a zeroed struct. */
void timers_close(struct timers *timers);
/* Call it at times that keep step with nothing, TIMERS_INTERVAL apart on average. Counts the kernel's
 * throttling. */
void timers_tend(struct timers *timers, u64 now, counter_vec *counters);

#define TIMERS_INTERVAL (875 * NS_PER_MS)
