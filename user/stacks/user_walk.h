/* The walkers of bpf/, run in user space. */
#pragma once

#include "python/greenlets.h"
#include "stacks/raw_sample.h"
#include "targets/target.h"

struct user_walker;

struct user_walker *user_walker_new(struct modules *modules);
void user_walker_free(struct user_walker *walker);

/*
 * Goes on with a native walk that BPF handed over. Returns false if a table is still being built, unless
 * `forced`. It may add to `anchor`. The new frames belong to the walker, until its next use.
 */
bool user_walk_finish(struct user_walker *walker, struct target *target, struct raw_sample *sample,
                      struct anchor_search *anchor, bool forced);

/*
 * Makes the record that BPF would have sent for a thread that is not running, and copies its stack.
 * The caller must check afterwards that the thread has not run meanwhile.
 */
void user_walk_thread(struct user_walker *walker, struct target *target, const struct thread_snapshot *thread,
                      bool async, byte_vec *record, byte_vec *stack, u64 *stack_start);
/* Reads the name of a sample's unnamed_type. Returns whether BPF has something to learn. */
bool user_walk_learn_type(struct user_walker *walker, struct target *target, struct runtime *runtime,
                          u64 type);
/* The tag of whatever is at that code's address now, or 0. `code` is void afterwards. */
u64 user_walk_code(struct user_walker *walker, struct target *target, struct remote *memory,
                   const struct py_code *code);

struct chain_link {
	union stack_entry entry;
	u64 frame; /* Its address; of a PY_AWAITER_UNREAD, the callback's. */
};

/* Python frames alone, without pins. */
struct chain_copy {
	VEC(struct chain_link) links;
	u8 end;
	u8 flags;
};

/* Takes the frames of a record that has one chain. */
void chain_copy_from(struct chain_copy *chain, const struct sample_event *sample);

/* Prepares for any number of the walks below. They take code objects to stay the same meanwhile. */
void user_walk_aim(struct user_walker *walker, struct target *target, const struct runtime *runtime,
                   struct remote *memory);
/* A suspended asyncio task's frames, and those of the tasks that await it. */
void user_walk_task(struct user_walker *walker, u64 task, struct chain_copy *chain);
/* The frames and the name of one task of any kind. If it has finished there are none. */
void user_walk_coroutine(struct user_walker *walker, u64 coroutine, u64 name, struct chain_copy *chain);
void user_walk_greenlet(struct user_walker *walker, const struct parked_greenlet *greenlet,
                        struct chain_copy *chain);
/* Those that the thread of an earlier chain has now. It may be running. With `async`, any askers follow. */
void user_walk_python(struct user_walker *walker, const struct python_chain *earlier, bool async,
                      struct chain_copy *chain);
/* Just after that: its enum chain_flags, given the futex that the thread sleeps on, or 0. */
u8 user_walk_flags(struct user_walker *walker, u64 futex);
