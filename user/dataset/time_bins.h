/*
 * How each total of a dataset is spread over time. Bins widen as the recording turns out longer, so memory
 * follows the distinct stacks and not the samples. Starts zeroed.
 */
#pragma once

#include "profile/profile.h"

struct time_cell {
	u32 total; /* A position in the dataset's totals. */
	s32 bin;   /* Negative before the origin, since captures may come in any order. */
	u64 value;
	u64 waits;   /* That begin in it. */
	u64 carried; /* That go on from the bin before. A range counts those of its first bin. */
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
/*
 * The cell's bin is ignored. A span is as long as the cell's value, ends at `time`, and is shared among the
 * bins that it crosses. Its waits go to the first.
 */
void time_bins_add(struct time_bins *bins, struct time_cell cell, u64 time, bool is_span);
/* After the last sample: makes the bins wide enough for the whole recording. */
void time_bins_cover(struct time_bins *bins, u64 start, u64 duration);

/*
 * Appends the cells in the order of totals, with bins counted from the one that holds `start`, and returns
 * how long before `start` that one begins. The outer bins take what lies beyond the duration.
 */
u64 time_bins_list(const struct time_bins *bins, u64 start, u64 duration, time_cell_vec *cells);
