/*
 * How each total of a dataset is spread over time. Bins widen as the recording turns out longer, so memory
 * follows the distinct stacks and not the samples. Starts zeroed.
 */
#pragma once

#include "profile/profile.h"

/* The new position of a total that is gone. */
#define TIME_BINS_DROPPED UINT32_MAX

struct time_cell {
	u32 total; /* A position in the dataset's totals. */
	s32 bin;   /* Negative before the origin, since captures may come in any order. */
	u64 value;
};

typedef VEC(struct time_cell) time_cell_vec;

struct time_bins {
	u64 origin; /* Unix time at which bin 0 starts. */
	u64 width;  /* Nanoseconds; 0 until the first call. */
	u64 earliest, latest;
	struct hashmap cells;
};

void time_bins_free(struct time_bins *bins);

/* Fixes the origin, and the least width that suits the period of sampling. Only the first call counts. */
void time_bins_start(struct time_bins *bins, u64 origin, u64 period);
/* A span is shared among the bins that it crosses, in nanoseconds. Any other sample counts as 1. */
void time_bins_add(struct time_bins *bins, u32 total, const struct sample *sample, bool is_span);
void time_bins_add_point(struct time_bins *bins, u32 total, u64 time, u64 value);
/* For a value that has no time. */
void time_bins_add_at_origin(struct time_bins *bins, u32 total, u64 value);
/* `positions` holds the new position of each total. Several may become one. */
void time_bins_renumber(struct time_bins *bins, const id_vec *positions);

/*
 * Appends the cells in the order of totals, with bins counted from the one that holds `start`, and returns
 * how long before `start` that one begins. The outer bins take what lies beyond the duration.
 */
u64 time_bins_list(struct time_bins *bins, u64 start, u64 duration, time_cell_vec *cells);
