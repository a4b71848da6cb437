/* What a stack is to a pool of processes, judged by its frames alone. */
#pragma once

#include "profile/profile.h"

enum pool_family {
	MAPS,
	EXECUTORS,
	LOADERS,
	FAMILIES,
};

/* Below FAMILIES: a worker of that family. */
enum {
	HELPER = FAMILIES,     /* Plus its family. It runs in the parent. */
	FEEDER = 2 * FAMILIES, /* Pickles for a queue of any family. */
	STARTING,
	UNRELATED,
};

u8 pool_role_of(const struct profile *profile, u32 stack);
/* The stack down to the outermost call of that family that the innermost line of the user's is in, or 0. */
u32 pool_call_of(const struct profile *profile, u32 stack, enum pool_family family);
