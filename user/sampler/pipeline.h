/* The way from the ring's records to samples. A process's records wait, in order, while one needs a table. */
#pragma once

#include "accounting/timesheet.h"
#include "stacks/owners.h"
#include "stacks/resolve.h"

/* Beyond this, the oldest waiting samples are resolved without the tables that they lack. */
#define PIPELINE_MAX_WAITING (32U << 20)
/* Stack copies are given up first: that costs a sample its native callers, but not its names. */
#define PIPELINE_MAX_COPIES (24U << 20)

struct stack_pages {
	u64 time;
	u64 start;
	byte_vec bytes;
};

struct pipeline {
	struct tracker *tracker;
	struct resolver resolver;
	struct owners owners;
	struct timesheet timesheet;
	VEC(struct stack_pages) pages; /* By CPU. */
	VEC(struct target *) waiting;
	size_t record_bytes; /* Of those that wait. */
	struct stack_store stacks;
};

void pipeline_init(struct pipeline *pipeline, struct tracker *tracker, sample_fn *visit, void *context);
/* Accepts a zeroed struct. */
void pipeline_free(struct pipeline *pipeline);

/* Takes what programs_drain() gave. */
void pipeline_take_all(struct pipeline *pipeline, const byte_vec *records);
/* Takes one sample_event or resume_event. */
void pipeline_take(struct pipeline *pipeline, struct target *target, const void *record, size_t size,
                   struct stack_copy stack);
/* Goes on with what has been waiting. With `forced`, all of it. */
void pipeline_retry(struct pipeline *pipeline, bool forced);
/* The time of the oldest record that still waits, or `now`. */
u64 pipeline_complete_to(const struct pipeline *pipeline, u64 now);
