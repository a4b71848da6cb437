/* --classes: names a method's frame for the class of its `self` or `cls`. */
#pragma once

#include "profile/profile.h"
#include "targets/target.h"

struct classes {
	struct hashmap methods; /* By target and tag. */
	struct hashmap homes;   /* By target and a class's address. */
	struct hashmap named;   /* By a frame, the tag of a class's name, and its address. */
	u32 epoch;
};

void classes_init(struct classes *classes);
void classes_free(struct classes *classes);

/* Finds out whether the code's first argument can be trusted, unless that is known. */
void classes_inspect(struct classes *classes, const struct target *target, const struct runtime *runtime,
                     u64 tag);
/*
 * `frame` was made of `entry`, which a PY_CLASS follows. Returns the frame to show: the same one, unless the
 * class is certain.
 */
u32 classes_name(struct classes *classes, struct profile *profile, const struct target *target,
                 const struct runtime *runtime, const union stack_entry *entry, const union stack_entry *end,
                 u32 frame);
