/* One perf event on each online CPU. It is both the timer and our source of process events. */
#pragma once

#include "kernel/process_event.h"

struct cpu_event {
	int fd;
	void *buffer;
	u64 time_enabled;
};

struct perf_events {
	VEC(struct cpu_event) cpus;
	VEC(struct process_event) queue;
	u64 period; /* 0 for no timer. */
	int program;
	int epoll;
	/* These are for the caller to read and reset. */
	u64 throttled;
	u64 missed; /* Process events were lost, or a CPU ran without its perf event. */
};

/* Each event's descriptor is added to `epoll`. */
int perf_events_open(struct perf_events *events, u64 period, int program, int epoll, struct error *error);
/* Accepts a zeroed struct. */
void perf_events_close(struct perf_events *events);
/* Opens events on CPUs that have come online. */
void perf_events_follow_cpus(struct perf_events *events);

/* Passes on, in order of time, the events up to `now`. Returns how many the kernel had written. */
size_t perf_events_drain(struct perf_events *events, u64 now,
                         void (*visit)(void *context, const struct process_event *event), void *context);
