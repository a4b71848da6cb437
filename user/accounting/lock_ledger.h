/*
 * --wakers: charges each part of a wait for a lock to the thread that held the lock then, at the place where
 * that thread was meanwhile.
 *
 * Whoever ends a wait held the lock last. Its turn began when the lock was last handed on, and the time
 * before that belongs to the thread that handed it on, and so back to the start of the wait. Waits are for
 * the same lock if they name the same address. Some pools give each waiter an address of its own, so an
 * earlier wait also counts if it was the holder's own, and in the same function.
 *
 * Times are the samples'.
 */
#pragma once

#include "profile/copier.h"

/* Where a thread was, from one time to another. A tick has no length. */
struct whereabouts {
	u64 began;
	u64 ended;
	u32 stack; /* 0 if the thread had waits that were not walked. */
	u32 labels;
};

struct lock_wait {
	u64 began;
	u64 ended;
	u64 lock;      /* 0 if it has no address. */
	u64 condition; /* The address that stands for it, if the wait is in Condition.wait(). */
	u32 owner;
	u32 tid;
	u32 stack;
	u32 odds;      /* It stands for so many. */
	u32 waker_tid; /* 0 if the waker was not walked. */
	u32 waker_stack;
	u32 request;
	u32 place; /* For the ledger to fill in. */
	bool is_charged;
};

struct lock_ledger {
	struct profile *profile;
	struct hashmap threads;      /* Their recent whereabouts. */
	VEC(struct lock_wait) waits; /* The recent ones, in the order of their ends. */
	u64 forgotten_to;
};

void lock_ledger_init(struct lock_ledger *ledger, struct profile *profile);
/* Accepts a zeroed struct. */
void lock_ledger_free(struct lock_ledger *ledger);

void lock_ledger_sight(struct lock_ledger *ledger, u32 tid, struct whereabouts seen);
/* When the thread's last whereabouts ended, or 0. */
u64 lock_ledger_last_seen(const struct lock_ledger *ledger, u32 tid);
/* Takes a wait on a futex or a file's lock, which another thread has ended. */
void lock_ledger_wait(struct lock_ledger *ledger, struct lock_wait wait);

/* Passes on the parts of the waits that ended before the time, as samples of STREAM_HOLDERS. */
void lock_ledger_settle(struct lock_ledger *ledger, u64 time, sample_fn *visit, void *context);
/* After the profile has been cleared: carries over what is still needed. */
void lock_ledger_rebase(struct lock_ledger *ledger, struct copier *copier);
