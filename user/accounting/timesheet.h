/*
 * Turns each thread's events into weighted samples. In the timed modes a thread's weights add up to the
 * time that it spent in the mode's states, exactly: what BPF counted but did not walk is shared among
 * the short blocks that it did walk, each in proportion to the time that it stands for.
 * The brief threads of a process count as one thread in that.
 */
#pragma once

#include "accounting/gil_ledger.h"
#include "accounting/lock_ledger.h"
#include "bpf/contract.h"

struct timesheet {
	struct profile *profile;
	sample_fn *visit;
	void *context;
	struct hashmap threads;
	struct hashmap wakers; /* By block_id(), until that block's end is known. */
	struct gil_ledger ledger;
	struct lock_ledger locks;
	u16 timer; /* The two streams. */
	u16 scheduler;
	bool follows_polls;
	bool finds_holders;
	bool awaits_wakers; /* A long block is reported only at its end, so that all of it has its waker. */
};

void timesheet_init(struct timesheet *timesheet, struct profile *profile, sample_fn *visit, void *context);
/* Accepts a zeroed struct. */
void timesheet_free(struct timesheet *timesheet);

/* Each thread's events must come in order. The numbers are ids of the profile. */
void timesheet_sample(struct timesheet *timesheet, const struct sample_event *event, u32 thread, u32 stack,
                      u32 pool_caller);
void timesheet_wait(struct timesheet *timesheet, const struct wait_event *event);
void timesheet_stretch(struct timesheet *timesheet, const struct resume_event *event, u32 thread);
/* A waker may be in another process, whose events come at their own pace. Its block's end must wait for it.
 */
void timesheet_waker(struct timesheet *timesheet, const struct sample_event *event, u32 thread, u32 stack);
bool timesheet_lacks_waker(const struct timesheet *timesheet, const struct resume_event *event);
void timesheet_resume(struct timesheet *timesheet, const struct resume_event *event, u32 thread);
/* Call it about once a second for each thread that BPF follows. Reports a long block up to `now`. */
void timesheet_progress(struct timesheet *timesheet, const struct thread_times *times, u64 now);
/* Gives the block that the thread is in to another of its entries in the profile. */
void timesheet_rename(struct timesheet *timesheet, u32 tid, u32 id);
/* Passes on what was held back. Every event before `complete_to` must have been given. */
void timesheet_flush(struct timesheet *timesheet, u64 complete_to);

/* After the profile has been cleared: carries over what is still needed. */
void timesheet_rebase(struct timesheet *timesheet, struct copier *copier);
