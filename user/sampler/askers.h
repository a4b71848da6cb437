/*
 * Infers for which line a pool of processes works: multiprocessing's, a ProcessPoolExecutor, joblib's, or a
 * DataLoader's. The thread that asked sleeps in another process, where no tick finds it and BPF cannot read
 * it. So the threads of each process that has Python children are read from here, about once a period while
 * workers are busy. A worker's time goes to the one line that was in a call to that worker's pool. With
 * several such lines at once, it goes to none. Where calls are brief, trails.h fills in between the readings.
 */
#pragma once

#include "base/budget.h"
#include "kernel/programs.h"
#include "stacks/suspended.h"
#include "targets/tracker.h"

struct askers {
	struct tracker *tracker;
	struct programs *programs;
	struct suspended reader;
	struct hashmap parents; /* By PID. */
	byte_vec stack_kinds;   /* By a stack's id. */
	struct chain_copy first_reading;
	struct budget budget;
	u64 due; /* When askers_step() next has something to do. */
	u64 listed_at;
	u64 listed_processes;
	u32 epoch;
	bool has_stopped;
};

/* Without `enabled`, nothing is ever due or inferred. */
void askers_init(struct askers *askers, struct tracker *tracker, struct resolver *resolver,
                 struct programs *programs, bool enabled);
/* Accepts a zeroed struct. */
void askers_free(struct askers *askers);

void askers_step(struct askers *askers, u64 now);
/* For a sample of TRAIL_EVENT. */
void askers_take_switch(struct askers *askers, struct target *target, const struct sample_event *sample);
/* There will be no more readings, so no sample waits for one. */
void askers_stop(struct askers *askers);

#define ASKER_LATER UINT32_MAX

/*
 * For the stack of a worker, or of a thread that serves a pool in its parent: the asker's stack, which ends
 * in a marker that says which of those it is. Otherwise 0. A sample is judged by the readings on
 * either side of it, so with `may_wait` the answer is ASKER_LATER until the second is there.
 */
u32 askers_find(struct askers *askers, struct target *target, u32 stack, const struct sample_event *sample,
                bool may_wait);
