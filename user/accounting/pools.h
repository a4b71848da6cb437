/*
 * Infers for which Python code a pool's thread works: that of the one thread which is inside the pool's
 * library, or waits for it. Failing that, of the one that was there a moment ago, since pools spin for a
 * while after their work. With several such threads at different places, it infers nothing.
 */
#pragma once

#include "bpf/contract.h"
#include "profile/copier.h"

struct pools {
	struct profile *profile;
	struct hashmap processes;
	struct hashmap misses; /* By PID, where a Python pool was seen: its threads' ticks in a row without a
	                          caller. */
	byte_vec frame_traits;
	byte_vec stack_traits;
	id_vec libraries;
};

void pools_init(struct pools *pools, struct profile *profile);
/* Accepts a zeroed struct. */
void pools_free(struct pools *pools);

/* Takes a tick or a bystander, with the stack of its asker if that is known. Returns the stack of the Python
 * code that the thread works for, or 0. */
u32 pools_sight(struct pools *pools, const struct sample_event *event, u32 stack, u32 asker);

enum pool_verdict {
	POOLS_UNSEEN,
	POOLS_HAVE_CALLERS,
	POOLS_LACK_CALLERS, /* Lately, looking for them has not paid. */
};

/* Of the process's Python pools. */
enum pool_verdict pools_verdict(const struct pools *pools, u32 pid);
void pools_census(struct pools *pools, const struct census_event *census);
/* Forgets the processes whose pools have long been still. */
void pools_tidy(struct pools *pools, u64 now);
/* After the profile has been cleared: carries over what is still needed. */
void pools_rebase(struct pools *pools, struct copier *copier);
