/* The gauges of SUPPLY_GAUGES, for each Python process. They move slowly, and are read every other second. */
#pragma once

#include "process/cpu_supply.h"
#include "stacks/owners.h"
#include "targets/tracker.h"

/* Set the first three, and zero the rest. */
struct supplies {
	struct owners *owners; /* NULL if they are not followed. */
	sample_fn *visit;
	void *context;
	struct hashmap processes; /* By the target's serial. */
	cpu_times_vec cpus;       /* As of the last reading. */
	u64 own_time;             /* Our CPU time, likewise. */
	u64 read_at, next_reading;
};

void supplies_free(struct supplies *supplies);
/* Does nothing unless a reading is due, or it is the last. */
void supplies_read(struct supplies *supplies, struct tracker *tracker, u64 now, bool is_last);
