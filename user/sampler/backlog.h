/*
 * Records that cannot be made into samples yet: their process may not be Python, an unwind table is being
 * built, or a name is yet to be confirmed. Accounting needs each thread's records in order, so once one
 * waits, all later ones of its process wait behind it. Other processes go on.
 */
#pragma once

#include "stacks/stack_copy.h"
#include "targets/target.h"

/* Beyond this, the oldest records are delivered without the tables that they lack. */
#define BACKLOG_MAX_BYTES (32U << 20)
/* Stack copies are given up first: that costs a sample its native callers, but not its names. */
#define BACKLOG_MAX_COPIES (24U << 20)

/* Returns false if the record must wait, which a `forced` one may not. A record starts as a sample_event
 * does. */
typedef bool deliver_fn(void *context, struct target *target, const void *record, struct stack_copy stack,
                        bool forced);

struct backlog {
	deliver_fn *deliver;
	void *context;
	struct hashmap queues; /* By the target's serial. Each holds its target. */
	size_t record_bytes;
	struct stack_store stacks;
};

void backlog_init(struct backlog *backlog, deliver_fn *deliver, void *context);
/* Accepts a zeroed struct. */
void backlog_free(struct backlog *backlog);

/* Delivers the record now if it can, and otherwise keeps a copy. */
void backlog_offer(struct backlog *backlog, struct target *target, const void *record, size_t size,
                   struct stack_copy stack);
/* Goes on with what has been waiting. With `forced`, all of it. */
void backlog_retry(struct backlog *backlog, bool forced);
/* The time of the oldest record that still waits, or `now`. */
u64 backlog_complete_to(const struct backlog *backlog, u64 now);

static inline bool backlog_is_empty(const struct backlog *backlog)
{
	return !backlog->queues.len;
}

static inline size_t backlog_bytes(const struct backlog *backlog)
{
	return backlog->record_bytes + backlog->stacks.bytes;
}
