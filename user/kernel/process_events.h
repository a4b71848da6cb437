/*
 * The kernel's records of forks, execs, renames, new code and exits, from every CPU.
 *
 * A wake-up costs the process that caused it more than the record does, and we may then push it off its CPU.
 * So the records themselves wake us only when their buffer is half full. A second event, the bell, rings at
 * the first fork, exit or new code, and then stays silent until the caller listens again.
 */
#pragma once

#include "kernel/perf_set.h"
#include "kernel/process_event.h"

struct process_events {
	struct perf_set records;
	struct perf_set bell;
	VEC(struct process_event) queue;
	u64 missed; /* Records were lost, or a CPU ran without its events. For the caller to read and reset.
	             */
};

/* The descriptors are added to `epoll`. */
int process_events_open(struct process_events *events, int epoll, struct error *error);
/* Accepts a zeroed struct. */
void process_events_close(struct process_events *events);
/* Opens the events, and those of `follower`, on CPUs that have come online. */
void process_events_follow_cpus(struct process_events *events, struct perf_set *follower);

/* Lets the bell ring again. Drain afterwards: what came before this does not ring it. */
void process_events_listen(struct process_events *events);
/* Passes on, in order of time, the events up to `now`. Returns how many that were. */
size_t process_events_drain(struct process_events *events, u64 now,
                            void (*visit)(void *context, const struct process_event *event), void *context);
