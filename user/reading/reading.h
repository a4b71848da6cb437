/*
 * A reading is a dataset as a policy sees it: the totals that count, with their stacks as they are to be
 * shown. Every report, page, diff and export is made from one, so they all give the same figures. It does not
 * change once it is made, though a view of it may add frames and stacks to its profile's tables.
 */
#pragma once

#include "dataset/load.h"
#include "reading/native_lines.h"
#include "reading/policy.h"
#include "reading/tidy.h"

/* One total of the dataset. */
struct read_total {
	u64 value; /* Its count or its weight, as the measure says. */
	u64 weight;
	u64 waits;
	u32 source; /* Its position in the dataset's totals. */
	u32 thread;
	u32 stack;
	u32 related; /* The stack of the GIL's holder or of the waker, as `role` says. */
	u32 labels;
	u8 role;
	u8 state;
	bool idle; /* Only with --show-idle are there idle totals. */
	bool holds_gil;
};

typedef VEC(struct read_total) read_total_vec;

struct idle_owner {
	u32 name; /* A string. */
	u64 weight;
};

/* What was left out as idle. */
struct idle_totals {
	u64 weight;
	VEC(struct idle_owner) owners; /* Largest first. */
	size_t threads;
	u64 awaited; /* By tasks and greenlets, which is no part of the rest. */
};

struct reading {
	struct dataset *dataset;
	struct profile *profile; /* The dataset's. Each frame's flags say whose code it is: see origin.h. */
	const struct measure *measure;
	struct view_options view;
	read_total_vec totals;
	read_total_vec awaited, held; /* Those that the dataset keeps to one side. */
	id_vec positions;             /* By the dataset's totals: the position in `totals` plus one, or 0. */
	byte_vec are_idle;            /* By the dataset's totals. Empty for programs. */
	byte_vec roles;               /* By process: an enum process_role. */
	u64 count, weight, whole;     /* Sums over the totals. The last is of their values. */
	struct idle_totals idle;
	u64 out_of_focus; /* The weight that --focus has left out, without idle time. */
	struct native_lines native_lines;
	bool owns_dataset;
};

/* On failure the reading is zeroed. */
int reading_load(struct reading *reading, struct inputs inputs, const struct policy *policy,
                 struct error *error);
/* For samples that come from a sampler: an empty dataset, to be filled and passed to reading_take(). */
NEVER_NULL struct dataset *reading_new_dataset(const struct policy *policy);
void reading_take(struct reading *reading, struct dataset *dataset, const struct policy *policy);
/* Another reading of the same samples, which `base` must outlive. The options have the same patterns. */
void reading_vary(struct reading *reading, const struct reading *base, const struct view_options *view,
                  enum audience audience);
/* The totals of a dataset that the caller has made, and keeps, just as they are. */
void reading_as_is(struct reading *reading, struct dataset *dataset);
/* Accepts a zeroed struct. */
void reading_free(struct reading *reading);

/* The total that one of the dataset's samples belongs to, or NULL if that does not count. */
const struct read_total *reading_total_of(const struct reading *reading, const struct sample *sample);
bool reading_has_several_processes(const struct reading *reading);

/* The weight that a value stands for. */
static inline double reading_weight_of(const struct reading *reading, u64 value)
{
	return value ? (double)value * (double)reading->weight / (double)reading->whole : 0;
}
