/*
 * Turns a raw sample into a stack of the profile, in four steps: finish the native walk if BPF could not,
 * name each frame, drop those that cannot be right, and merge the two walks. It fills the target's caches,
 * but what it learns that BPF should know it returns, so it needs neither BPF nor the process table.
 */
#pragma once

#include "stacks/frames.h"
#include "stacks/presumed.h"
#include "stacks/trunk.h"
#include "stacks/user_walk.h"

struct resolver {
	struct modules *modules;
	struct profile *profile;
	struct user_walker *walker;
	struct frames frames;
	struct merger merger;
	VEC(struct merge_native) native;
	VEC(struct merge_python) python;
	id_vec last_frames; /* The last stack, root first: most of the next one is the same. */
	id_vec last_stacks;
	u32 last_base;            /* The stack that those go on from. */
	struct trunk trunks[256]; /* By thread id. */
	struct hashmap
	        tracing; /* Of kernel frames: 2 for those of our own program and its tracepoint, else 1. */
	u32 epoch;
	u32 gc_marker;
	u32 task;
	bool keeps_task_numbers; /* For the caller to set. Otherwise tasks with default names are one
	                            "[task]". */
	bool follows_askers;     /* Likewise. */
	u64 doubted_at;          /* The time of this sample, if some name in it was presumed in vain. */
	id_vec cuts; /* The markers of what went wrong with this sample, in the order in which it was found.
	              */
};

struct resolution {
	u32 stack;
	u32 task;  /* The name of the innermost asyncio task, or 0. */
	u32 asker; /* The stack of the task that has handed this work to a thread or a greenlet, or 0. */
	enum presumption presumption;
	enum marker_kind
	        cut; /* The first reason that the stack shows for a gap; MARKER_OTHER if it is whole. */
	struct anchor_search
	        anchor; /* The target's, and what this sample adds. Set even if the sample must wait. */
};

void resolver_init(struct resolver *resolver, struct profile *profile, struct modules *modules);
/* Accepts a zeroed struct. */
void resolver_free(struct resolver *resolver);

/* Returns false, having asked for it, if a table or a file's digest is not ready, or a name is not yet
 * confirmed. With `forced` it does without. */
bool resolve_stack(struct resolver *resolver, struct target *target, struct raw_sample sample, u64 now,
                   bool forced, struct resolution *result);
/* The stack of Python frames that no thread is running, beneath `base`. */
struct resolution resolve_chain(struct resolver *resolver, struct target *target, struct runtime *runtime,
                                const struct chain_copy *chain, u32 base);
