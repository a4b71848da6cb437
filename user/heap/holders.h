/* What a series of readings says: who holds the heap, and what grows. */
#pragma once

#include "heap/census.h"

#define MOST_READINGS 5
#define FEWEST_READINGS 3 /* That can show growth. */
#define MAIN_TYPES 3

struct series {
	struct census readings[MOST_READINGS];
	size_t count;
};

struct named_total {
	u32 name;
	u64 count;
	u64 bytes;
};

typedef VEC(struct named_total) named_total_vec;

/* It has what is at or beneath its place, but for what another holder has. */
struct holder {
	u32 place;
	u32 type; /* The name of what is at the place, or 0. */
	u64 bytes, items;
	s64 growth_bytes, growth_items, growth_descriptors;
	bool grows;         /* Steadily. */
	u64 length_address; /* Of its container that has grown most, or 0. */
	struct named_total types[MAIN_TYPES];
};

struct holders {
	VEC(struct holder) rows; /* Those that grow first, and then the largest. */
	named_total_vec types;
	id_vec row_places; /* For each place, that of its row. */
	u64 bytes;
	s64 held_growth; /* Of all that modules, frames and tasks lead to. */
	s64 growth[FOOTPRINT_KINDS];
	bool grows[FOOTPRINT_KINDS];
};

void holders_find(struct holders *holders, struct series *series, const struct places *places);
void holders_free(struct holders *holders);
/* For a series that has ended too soon to tell a step from growth. */
void holders_forget_verdicts(struct holders *holders);
