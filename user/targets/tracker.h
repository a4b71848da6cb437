/*
 * The table of processes: who is selected, kept up to date by events, and mirrored in BPF's maps. A PID may
 * have had several programs, and samples arrive late, so the table keeps each target for a moment after its
 * end.
 */
#pragma once

#include "base/clock.h"
#include "kernel/process_event.h"
#include "targets/layout_ids.h"
#include "targets/selection.h"
#include "targets/target.h"

#define TRACKER_MAX_PROCESSES 65536

struct tracker_options {
	const struct selection *selection;
	bool wants_tasks; /* A Python that cannot show its tasks, or its GIL, then gets a warning. */
	bool wants_gil;
	s64 clock_lead;   /* Of our time namespace over the kernel's clock, which events use. */
	bool wants_looks; /* As in py_requests, for every process. */
};

struct tracker {
	struct tracker_options options;
	struct process_maps *maps;
	struct modules *modules;
	counter_vec *counters;
	struct hashmap by_pid;      /* To the newest struct target *. */
	VEC(struct target *) queue; /* Those that have changed. */
	u64 now;                    /* Every process event up to here has been applied. */
	u64 last_serial;
	u64 pythons_found;
	bool is_hurried; /* For the caller to set while events come too fast to open each file. */
	layout_slot_vec layouts;
	text_vec warnings; /* Each is given once. */
};

void tracker_init(struct tracker *tracker, struct tracker_options options, struct modules *modules,
                  counter_vec *counters);
/* From here on it keeps BPF's maps up to date. Until then it can only scan and update. */
void tracker_connect(struct tracker *tracker, struct process_maps *maps);
/* Accepts a zeroed struct. */
void tracker_free(struct tracker *tracker);

/* The present time, by the clock that `now` and BPF go by. */
static inline u64 tracker_clock(const struct tracker *tracker)
{
	return clock_read(CLOCK_MONOTONIC) - (u64)tracker->options.clock_lead;
}

/* Reads the selected processes from /proc: at the start, and when events were lost since `since`. */
void tracker_scan(struct tracker *tracker, u64 since);
/* A visitor for process_events_drain(). */
void tracker_apply(void *tracker, const struct process_event *event);

/* The image that had the PID at that time. One that events have missed is read from /proc. May be NULL. */
struct target *tracker_find(struct tracker *tracker, u32 pid, u64 time);
/* Likewise for a process that may be none of ours, and so must not be taken up. */
struct target *tracker_find_known(struct tracker *tracker, u32 pid, u64 time);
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
/* Takes in what a sample says about its process, before it is resolved. */
void tracker_meet_sample(struct tracker *tracker, struct target *target, const struct sample_event *sample);
/* Takes in what resolving it has found. */
void tracker_learn_anchor(struct tracker *tracker, struct target *target, struct anchor_search anchor);
/* For a process that has replaced code which BPF took to be steady. */
void tracker_stop_presuming(struct tracker *tracker, struct target *target);
/* Frees its perf map and the names of its code objects. Both come back when samples need them. */
void tracker_forget_names(struct tracker *tracker, struct target *target);
/* How many processes are being sampled. */
size_t tracker_count_living(const struct tracker *tracker);
/* About once a second: frees what has ended or been unmapped, and bounds the caches. */
void tracker_tidy(struct tracker *tracker);

#define tracker_for(name, tracker)                                                                           \
	hashmap_for(struct target *, newest_##name, &(tracker)->by_pid)                                      \
		for (struct target * (name) = *newest_##name; name; (name) = (name)->earlier)
/* The main interpreter of a live process that is sampled, once its layout is known to be right; or NULL. */
struct runtime *tracker_readable_runtime(struct tracker *tracker, struct target *target);
