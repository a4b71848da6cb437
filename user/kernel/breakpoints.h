/*
 * Events that come from debug registers, which write nothing to the target. Each is set in the threads of one
 * process, whose new threads and forked children inherit it.
 *
 * A hit costs the target some microseconds whatever BPF does. So unless the user has given a count, they are
 * switched off once that takes more than a small share of a core, and on again for short spans at random
 * times. A hit in such a span also stands for those that came while they were off: as many for each second of
 * the process's CPU time, less what the hits themselves took of that.
 */
#pragma once

#include "base/budget.h"
#include "base/hashmap.h"
#include "kernel/event_names.h"
#include "kernel/programs.h"

/* A breakpoint in one thread, or the clock of its CPU time. Both count for its descendants too. */
struct armed_thread {
	u64 owner;
	u64 value; /* As of the last switching. */
	int fd;
	bool is_clock;
};

/* A span that followed a pause. */
struct sampled_span {
	u64 start, end;
	u64 owner;
	double factor;
};

struct breakpoints {
	const struct event_list *events;
	struct programs *programs;
	VEC(struct armed_thread) armed;
	VEC(struct armed_thread) trials; /* One in a function of our own, to time a hit. */
	VEC(struct sampled_span) spans;
	struct hashmap pauses;       /* By owner, what it did in the last one. */
	struct breakpoint_load load; /* As of the last step. */
	struct breakpoint_load load_before_span;
	struct budget budget;
	u64 hit_cost;
	u64 counted;     /* The hits of those that have been closed, by the kernel's count. */
	u64 due;         /* When breakpoints_step() next has something to do. */
	u64 span_start;  /* 0 unless a span is open. */
	u64 span_length; /* Without the time that its hits take. */
	u64 started_at, paused_at;
	unsigned short random[3];
	bool is_on;
};

/* Refuses what this machine cannot do safely. Call it before anything is loaded. */
int breakpoints_check(const struct event_list *events, struct error *error);
int breakpoints_open(struct breakpoints *breakpoints, const struct event_list *events,
                     struct programs *programs, struct error *error);
/* Accepts a zeroed struct. */
void breakpoints_close(struct breakpoints *breakpoints);

/* Sets them in each thread of the process, for an owner of the caller's choosing. `addresses` go by event. */
int breakpoints_arm(struct breakpoints *breakpoints, const u64 *addresses, u32 pid, u64 owner,
                    struct error *error);
void breakpoints_disarm(struct breakpoints *breakpoints, u64 owner);

/* `lead` is what our clock has more than the kernel's. With `is_last`, a span that is open ends. */
void breakpoints_step(struct breakpoints *breakpoints, s64 lead, bool is_last);
/* After the last step: takes them all out, and returns how many hits BPF has not seen. */
u64 breakpoints_finish(struct breakpoints *breakpoints);
/* How many hits one at that time stands for; 0 while its span is open. */
double breakpoints_factor(const struct breakpoints *breakpoints, u64 time, u64 owner);
/* Forgets the spans that ended before the time. */
void breakpoints_tidy(struct breakpoints *breakpoints, u64 time);
