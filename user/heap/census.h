/* One reading of a heap: what is at each place. */
#pragma once

#include "heap/footprint.h"
#include "heap/places.h"

/* What is at a place itself, and not beneath it. */
struct holding {
	s64 bytes;    /* Negative where what is beneath it has been moved to a PLACE_SHARED. */
	u64 items;    /* Of its containers. */
	u64 arrivals; /* How many objects its last step has led to. */
	u64 descriptors;
	u64 longest;        /* The items of its largest container, */
	u64 length_address; /* and where that keeps their number. */
	u32 type;           /* The name of the first arrival's. */
};

struct type_total {
	u64 count;
	u64 bytes;
};

struct type_key {
	u32 place;
	u32 name;
};

struct census {
	u64 time; /* Unix time. */
	u64 took;
	VEC(struct holding) holdings; /* By place; later readings may add more places. */
	struct hashmap types;         /* From a type_key to a type_total. */
	struct footprint footprint;
	u64 objects;
	u64 changed;    /* References that led to no object: it had been freed, or was not in memory. */
	bool is_cut;    /* There were more references than the memory can hold. */
	bool has_pools; /* Without them, only what the roots lead to is found. */
};

void census_free(struct census *census);

static inline struct holding *census_at(struct census *census, u32 place)
{
	vec_cover(&census->holdings, place);
	return &census->holdings.items[place];
}

/*
 * For each place, the nearest at or above it that can be called a holder: one that stands for a single
 * object, a variable, or a few large containers. The caller frees the array.
 */
NEVER_NULL u32 *census_holders(struct census *census, const struct places *places);
