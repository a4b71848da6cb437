/* The way from the ring's records to samples: find the process, resolve the stack, and account for the time.
 */
#pragma once

#include "accounting/pools.h"
#include "accounting/timesheet.h"
#include "requests/ledger.h"
#include "sampler/askers.h"
#include "sampler/backlog.h"
#include "sampler/gauges.h"
#include "sampler/traps.h"
#include "stacks/resolve.h"
#include "targets/tracker.h"

struct stack_pages {
	u64 time;
	u64 start;
	byte_vec bytes;
};

/* A tick of a pool's thread, until the census that follows it. */
struct held_tick {
	struct sample_event event;
	u32 owner;
	u32 stack;
	u32 asker;
};

struct pipeline {
	struct profile *profile;
	struct tracker *tracker;
	struct resolver resolver;
	struct owners owners;
	struct timesheet timesheet;
	struct pools pools;
	struct askers askers;         /* For the caller to set up. */
	struct ledger requests;       /* Likewise. */
	struct traps traps;           /* Likewise. */
	struct pool_note *pool_notes; /* BPF's own array, or NULL. */
	VEC(struct held_tick) held;
	struct gauges gauges;
	u16 event_streams[MAX_EVENTS + 1]; /* As settings.events. */
	VEC(struct stack_pages) pages;     /* By CPU, and then by the walk's context. */
	struct backlog backlog;
};

void pipeline_init(struct pipeline *pipeline, struct profile *profile, struct tracker *tracker,
                   struct name_place *name_places, sample_fn *visit, void *context);
/* Accepts a zeroed struct. */
void pipeline_free(struct pipeline *pipeline);

/* Takes what programs_drain() gave. */
void pipeline_take_all(struct pipeline *pipeline, const byte_vec *records);
/* Takes one record of a process, and may write in it. */
void pipeline_take(struct pipeline *pipeline, struct target *target, void *record, size_t size,
                   struct stack_copy stack);
/* Passes on what was held back. Every record before `complete_to` must have been delivered. */
void pipeline_flush(struct pipeline *pipeline, u64 complete_to);
/* Goes on with empty tables in the profile, but for what is still to be passed on. */
void pipeline_clear_profile(struct pipeline *pipeline);
