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

typedef VEC(struct python_chain) thread_state_vec;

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
	bool has_learnt; /* A route, which BPF should know too. */
};

void suspended_init(struct suspended *suspended, struct resolver *resolver);
void suspended_free(struct suspended *suspended);

/* The readings come between these two. */
void suspended_open(struct suspended *suspended, struct target *target, struct runtime *runtime);
void suspended_close(struct suspended *suspended);

/*
 * Fills the first `count` of suspended->stacks, from entries of asyncio_list() or greenlets_list(). With
 * `only_waiting`, those that do not wait at first are passed over, and those that stop are unsteady.
 */
void suspended_read(struct suspended *suspended, enum stack_owner owner, const u64 *entries, size_t count,
                    bool only_waiting);
/* Reads one asyncio task, or one greenlet's state, into suspended->chain. It may change meanwhile. */
enum suspension suspended_read_once(struct suspended *suspended, enum stack_owner owner, u64 address);
/* Appends what user_walk_python() needs of each thread of the main interpreter, up to a limit. */
void suspended_list_threads(struct suspended *suspended, size_t limit, thread_state_vec *threads);
/* Looks through the threads for the routes of jobs, and for Trio. Returns whether it has found anything. */
bool suspended_survey_threads(struct suspended *suspended);
/* Appends entries for suspended_read(), of Trio's tasks. */
void suspended_list_trio(struct suspended *suspended, size_t limit, address_vec *listed);

/* Of a frame that has just been read, or NULL. */
const struct py_code *suspended_code(const struct suspended *suspended, const struct chain_link *link);
/* Of a task that has just been read: the labels that say what it waits for, or 0. */
u32 suspended_labels(struct suspended *suspended, const struct suspended_stack *stack);
/* Likewise when its wait began, by CLOCK_MONOTONIC; or 0. */
u64 suspended_since(struct suspended *suspended, const struct suspended_stack *stack);
/* The profile's stack for one of those, beneath `base`. */
struct resolution suspended_resolve(struct suspended *suspended, const struct suspended_stack *stack,
                                    u32 base);
