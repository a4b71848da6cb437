/*
 * Each process's RSS over time, from /proc. The kernel also keeps its highest level, so a peak between two
 * readings is not missed; only its time is then a guess, and the sample says so.
 */
#pragma once

#include "base/budget.h"
#include "stacks/owners.h"
#include "targets/tracker.h"

struct gauges {
	struct owners *owners;
	sample_fn *visit;
	void *context;
	struct hashmap levels; /* By the target's serial. */
	struct budget budget;
	u64 interval; /* 0 while memory is not followed. */
	u64 next_reading;
	u64 brisk_until; /* A level has lately moved by much. */
	bool may_be_brisk;
};

void gauges_start(struct gauges *gauges, struct owners *owners, bool host_wide, sample_fn *visit,
                  void *context);
/* Accepts a zeroed struct. */
void gauges_free(struct gauges *gauges);

/* When to wake up for a reading. Steady levels are not worth that, and are read along with other work. */
u64 gauges_due(const struct gauges *gauges);
/* With `all`, it passes on levels that have not changed, too. */
void gauges_read(struct gauges *gauges, struct tracker *tracker, u64 now, bool all);
void gauges_take_ending(struct gauges *gauges, struct target *target, const struct ending_event *event);
void gauges_take_peak(struct gauges *gauges, const struct target *target, const struct peak_event *event);
