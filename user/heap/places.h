/*
 * A place is a path by which objects are reached: a root, and then names and items. All the items of a
 * container share one place, so there are far fewer places than objects. The readings of one process share
 * one tree of them, in which a place's id is greater than its parent's.
 */
#pragma once

#include "profile/profile.h"

enum place_kind {
	PLACE_MODULE,
	PLACE_FRAME, /* The calls of a function that threads are in. */
	PLACE_TASK,  /* The unfinished coroutines of a function that wait at one line. */
	PLACE_OTHER, /* A root that is none of those. */
	PLACE_NAME,
	PLACE_ITEM,
	PLACE_KEY,
	PLACE_SHARED, /* What two places beneath its parent both hold. */
};

struct place {
	u32 parent; /* 0 is above the roots. */
	u32 label;  /* A string; of a frame or a task, a frame of the profile. */
	u32 root;
	u32 file; /* Of a module. */
	u8 kind;
	u8 depth;
	u8 cost; /* Of two paths to an object, the cheaper names it. */
	bool is_mine;
};

struct places {
	struct profile *profile;
	VEC(struct place) all;
	struct hashmap ids;
};

#define PLACE_MOST_COST 127

void places_init(struct places *places, struct profile *profile);
void places_free(struct places *places);

u32 places_root(struct places *places, enum place_kind kind, u32 label, bool is_mine);
u32 places_other(struct places *places, const char *name);
/* A name that is already in the path leads back there, and a path that is too long stays as it is. */
u32 places_step(struct places *places, u32 from, enum place_kind kind, u32 label);
/* The deepest place that is above or at both. */
u32 places_common(const struct places *places, u32 a, u32 b);

/* The caller frees both: "shop.views.SEEN", and of that "SEEN". */
NEVER_NULL char *places_path(const struct places *places, u32 place);
NEVER_NULL char *places_step_text(const struct places *places, u32 place);
