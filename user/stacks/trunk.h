/*
 * A thread's outer frames seldom change from one sample to the next. Its trunk remembers the last raw stack,
 * and for each activation in it, the finished stack from the root down to there. The next sample then need
 * only be named and merged from the first activation at which it differs.
 */
#pragma once

#include "stacks/merge.h"
#include "stacks/raw_sample.h"

/* An activation, with all that lies outward of it. */
struct fork {
	u32 python; /* So many entries. */
	u32 native;
	u32 stack;
};

typedef VEC(union stack_entry) entry_vec;

struct trunk {
	u64 key[4];       /* All else that the names depend on. */
	entry_vec python; /* These three are root first. */
	entry_vec native;
	VEC(struct fork) forks;
};

void trunk_free(struct trunk *trunk);
/* Starts afresh unless the key is the same. Returns the innermost fork that the sample shares, or a zeroed
 * one. */
struct fork trunk_share(struct trunk *trunk, const u64 key[4], const struct raw_sample *sample);
/*
 * Adds the part of a sample that lies inward of `base`, after it has been merged with no frame added or
 * dropped. `stacks` holds the stack at each merged frame, outermost first.
 */
void trunk_extend(struct trunk *trunk, struct fork base, const struct raw_sample *part,
                  const struct merger *merger, const u32 *stacks);
