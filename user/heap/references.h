/*
 * What an object refers to. Containers, instances and frames are read by their layout. Of any other object,
 * each word may be a reference, and the caller finds out by heap_object_at(). Weak references are left out.
 */
#pragma once

#include "heap/types.h"

/* What a reference adds to the path of what it leads to. */
enum step {
	STEP_GUESS, /* Nothing, and it may be no reference. */
	STEP_SAME,  /* Nothing. */
	STEP_NAMES, /* Nothing, and it leads to a dict whose keys are names. */
	STEP_NAME,
	STEP_ITEM,
	STEP_KEY, /* An item whose key is shown. */
};

struct reference {
	u64 address;
	u32 label; /* A name or a key. */
	u32 step;
	u64 slot; /* Of a name: where the reference is kept. Otherwise 0. */
};

typedef VEC(struct reference) reference_vec;

struct referrer {
	struct heap_types *types;
	reference_vec found; /* Of two that lead to one object, the later names it better. */
	address_vec words;
	bool shows_keys;
};

void referrer_free(struct referrer *referrer);

/*
 * Replaces `found`. A large container comes in parts: `part` starts at 0, and the result says whether another
 * follows.
 */
bool references_of(struct referrer *referrer, const struct heap_object *object, bool has_names, u32 part);
/* Likewise for the frame of a running function. */
void references_of_frame(struct referrer *referrer, u64 frame);
/* And for memory of which nothing is known. */
void references_in(struct referrer *referrer, u64 address, size_t size);
