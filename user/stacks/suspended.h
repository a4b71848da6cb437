/*
 * The stacks of suspended asyncio tasks and parked greenlets, which no thread is running. The process goes
 * on meanwhile, so each is read until two readings in a row agree.
 */
#pragma once

#include "stacks/resolve.h"

enum suspension {
	SUSPENSION_NONE, /* It has ended, or it is not work: a scheduler's own greenlet. */
	SUSPENSION_RUNNING,
	SUSPENSION_AWAITS_TASK, /* Whose stack has this one in it. */
	SUSPENSION_WAITS,
	SUSPENSION_UNSTEADY, /* No two readings agreed. */
};

struct suspended_stack {
	struct chain_copy chain;
	enum suspension how;
	bool is_settled;
};

/* The readings of one process at about one moment. Zeroed, it can be freed. */
struct suspended {
	struct resolver *resolver;
	struct user_walker *walker;
	struct remote memory;
	struct py_reader py;
	struct target *target;
	struct runtime *runtime;
	struct chain_copy chain, inner;
	VEC(struct suspended_stack) stacks;
	address_vec first_blocks; /* The memory that the first of the last readings took. */
	bool has_learnt;          /* A route, which BPF should know too. */
};

void suspended_init(struct suspended *suspended, struct resolver *resolver);
void suspended_free(struct suspended *suspended);

/* The readings come between these two. `likely` is blocks of memory to read ahead. */
void suspended_open(struct suspended *suspended, struct target *target, struct runtime *runtime,
                    const address_vec *likely);
void suspended_close(struct suspended *suspended);

/*
 * Fills the first `count` of suspended->stacks, from entries of asyncio_list() or greenlets_list(). With
 * `only_waiting`, those that do not wait at first are passed over, and those that stop are unsteady.
 */
void suspended_read(struct suspended *suspended, enum stack_owner owner, const u64 *entries, size_t count,
                    bool only_waiting);
/* The profile's stack for one of those, beneath `base`. */
struct resolution suspended_resolve(struct suspended *suspended, const struct suspended_stack *stack,
                                    u32 base);
