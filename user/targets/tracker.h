/* The table of processes: who is selected, kept up to date by events, and mirrored in the kernel. */
#pragma once

#include "kernel/perf_events.h"
#include "targets/target.h"

struct tracker {
	const struct sampler_options *options;
	struct programs *programs;
	struct modules *modules;
	struct profile *profile;    /* For its counters. */
	struct hashmap by_pid;      /* To the newest struct target *. */
	VEC(struct target *) queue; /* Those that have changed. */
	u64 now;                    /* Every process event up to here has been applied. */
	u64 last_serial;
	u64 relevant_events;
	bool saw_python;
	VEC(char *) warnings; /* Each is given once. */
};

void tracker_init(struct tracker *tracker, const struct sampler_options *options, struct programs *programs,
                  struct modules *modules, struct profile *profile);
/* Accepts a zeroed struct. */
void tracker_free(struct tracker *tracker);

/* Reads the selected processes from /proc: at the start, and when events were lost since `since`. */
void tracker_scan(struct tracker *tracker, u64 since);
/* Appends the named processes and, unless children are off, their descendants. */
void selection_expand(const struct selection *selection, id_vec *pids);
/* A visitor for perf_events_drain(). */
void tracker_apply(void *tracker, const struct process_event *event);

/* The image that had the PID at that time. One that events have missed is read from /proc. May be NULL. */
struct target *tracker_find(struct tracker *tracker, u32 pid, u64 time);
/* Asks for the target to be looked at, and its config rewritten, in the next tracker_update(). */
void tracker_touch(struct tracker *tracker, struct target *target);
/* Touches those that wait for a probe, or else every one. */
void tracker_touch_all(struct tracker *tracker, bool every_one);
/* What stays in the queue afterwards wants another look in a moment. */
void tracker_update(struct tracker *tracker);
/* Settles an undecided target that has had its time to load Python. */
void tracker_decide(struct tracker *tracker, struct target *target, u64 time);
/* Tells BPF to sample it no more. */
void tracker_refuse(struct tracker *tracker, const struct target *target);
/* Checks the layout against live memory, and warns once if Python frames cannot be read. */
void tracker_check(struct tracker *tracker, struct target *target, const struct runtime *seen_running);
/* About once a second: frees what has ended or been unmapped, and bounds the caches. */
void tracker_tidy(struct tracker *tracker);

#define tracker_for(target, tracker)                                                                         \
	hashmap_for(struct target *, newest_##target, &(tracker)->by_pid)                                    \
		for (struct target * (target) = *newest_##target; target; (target) = (target)->earlier)
