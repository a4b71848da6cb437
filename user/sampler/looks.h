/*
 * Reads requests from outside while they last. That gives their values, and names those that wait as
 * greenlets. Each is read soon after it begins, and then ever less often, until nothing is missing. BPF
 * wakes us when there is new work, and for a while after that we poll.
 */
#pragma once

#include "requests/values.h"
#include "sampler/tasks.h"

struct looks {
	struct ledger *ledger;
	struct tasks *tasks;
	struct values values;
	struct budget budget;
	struct hashmap greenlets; /* Their states, by their process's serial and their outermost frame. */
	struct chain_copy chain, again;
	u64 due;
	enum suspension last_found; /* Of the task or greenlet that was read last. */
};

/* Does nothing unless the ledger is in use. */
void looks_init(struct looks *looks, struct ledger *ledger, struct tasks *tasks,
                const struct sampler_options *options);
/* Accepts a zeroed struct. */
void looks_free(struct looks *looks);
void looks_step(struct looks *looks);
