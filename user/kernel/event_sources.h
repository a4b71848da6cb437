/* Connects the events of -e to their programs. Tracepoints are found by name, so tracefs is not needed. */
#pragma once

#include "kernel/event_names.h"
#include "kernel/perf_set.h"
#include "kernel/programs.h"

struct event_sources {
	struct perf_set counters[MAX_EVENTS];
	VEC(int) tracepoints;
	id_vec programs;
	u64 misses; /* As last counted. */
};

/* Refuses what this kernel cannot do safely. Call it before anything is loaded. */
int event_sources_check(const struct event_list *events, struct error *error);
int event_sources_open(struct event_sources *sources, const struct event_list *events,
                       struct programs *programs, u32 hz, struct error *error);
/* Accepts a zeroed struct. */
void event_sources_close(struct event_sources *sources);
/* Counts what the kernel held back, and goes on where a CPU has come online. */
void event_sources_tend(struct event_sources *sources, counter_vec *counters);
