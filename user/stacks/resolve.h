/* Turns a raw sample into a stack of the profile: finishes, checks, names and merges its frames. */
#pragma once

#include "stacks/frames.h"
#include "stacks/user_walk.h"
#include "targets/tracker.h"

struct cut {
	u32 marker;
	const char *counter;
};

struct resolver {
	struct tracker *tracker;
	struct profile *profile;
	struct user_walker *walker;
	struct frames frames;
	struct merger merger;
	VEC(struct merge_native) native;
	VEC(struct merge_python) python;
	id_vec last_frames; /* The last stack, root first: most of the next one is the same. */
	id_vec last_stacks;
	u32 epoch;
	u32 gc_marker;
	VEC(struct cut) cuts; /* What went wrong with this sample, in the order in which it was found. */
};

void resolver_init(struct resolver *resolver, struct tracker *tracker);
/* Accepts a zeroed struct. */
void resolver_free(struct resolver *resolver);

/* Returns false, having asked for it, if a table is not ready. With `forced` it does without. */
bool resolve_stack(struct resolver *resolver, struct target *target, struct raw_sample sample, bool forced,
                   u32 *stack);
