/* Sleeping time and the number of waits, for each line and what it waited for. */
#pragma once

#include "analysis/stats.h"

struct wait_row {
	u32 line; /* The innermost of mine, else the innermost Python one; or 0. */
	u32 kind; /* These two are strings, and may be empty. */
	u32 peer;
	u64 time;
	u64 count; /* Waits that began before the recording count too. */
};

typedef VEC(struct wait_row) wait_rows;

/* Longest first. It is empty for a recording that does not say what its waits were for. */
void waits_list(const struct stats *stats, wait_rows *rows);
