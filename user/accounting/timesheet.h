/*
 * Turns each thread's events into weighted samples. In the timed modes a thread's weights add up to the
 * time that it spent in the mode's states, exactly: what BPF counted but did not walk is shared among
 * the short blocks that it did walk, each in proportion to the time that it stands for.
 */
#pragma once

#include "accounting/gil_ledger.h"
#include "bpf/contract.h"

struct timesheet {
	struct profile *profile;
	sample_fn *visit;
	void *context;
	struct hashmap threads;
	struct gil_ledger ledger;
	u16 timer; /* The two streams. */
	u16 scheduler;
};

void timesheet_init(struct timesheet *timesheet, struct profile *profile, sample_fn *visit, void *context);
/* Accepts a zeroed struct. */
void timesheet_free(struct timesheet *timesheet);

/* Each thread's events must come in order. `thread` and `stack` are ids of the profile. */
void timesheet_sample(struct timesheet *timesheet, const struct sample_event *event, u32 thread, u32 stack);
void timesheet_resume(struct timesheet *timesheet, const struct resume_event *event, u32 thread);
/* Call it about once a second for each thread that BPF follows. Reports a long block up to `now`. */
void timesheet_progress(struct timesheet *timesheet, const struct thread_times *times, u64 now);
/* Passes on what was held back. Every event before `complete_to` must have been given. */
void timesheet_flush(struct timesheet *timesheet, u64 complete_to);

/* After the profile has been cleared: carries over what is still needed. */
void timesheet_rebase(struct timesheet *timesheet, struct copier *copier);
