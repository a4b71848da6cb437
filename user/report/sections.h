/* The parts that report, diff and top build their sheets from. Each table is a line of titles, then its rows.
 */
#pragma once

#include "report/table.h"
#include "tables/describe.h"
#include "tables/mine.h"

#define SECTION_NOTHING_MINE "No sample has code of mine. If it is an installed package, name it with --mine."

enum style style_of(const struct profile *profile, u32 frame);

/* The two cells that nearly every table has: a frame's name, and where it is. */
void section_name(struct table *table, const struct profile *profile, u32 frame);
void section_place(struct table *table, const struct profile *profile, u32 frame);
/* Both, for a line that may be 0. */
void section_line(struct table *table, const struct profile *profile, u32 line);

/* "interpreter 60%, native 25%, kernel 15%". The caller frees it. */
NEVER_NULL char *section_costs(const struct stats *stats);

/*
 * My functions or lines. With `lines`, a function that has several hot ones is followed by them. A row of
 * zeroed frames is the time outside my code.
 */
void section_mine(struct sheet *sheet, const struct stats *stats, const mine_rows *rows,
                  const mine_rows *lines);
/* The first `limit` of the packages. */
void section_packages(struct sheet *sheet, const struct stats *stats, const struct mine *mine, size_t limit);
/* Rows of Python functions or lines, with their self time split by cost. */
void section_python(struct sheet *sheet, const struct stats *stats, const stats_rows *rows);
/* Rows of native and kernel functions, with the Python function that is behind most of each. */
void section_native(struct sheet *sheet, const struct stats *stats, const stats_rows *rows);
/* Rows from stats_callers(), with their shares of the function's total. */
void section_callers(struct sheet *sheet, const struct stats *stats, const stats_rows *rows, u64 total);
/* The first `limit` of the processes or threads. */
void section_owners(struct sheet *sheet, const struct reading *reading, const owner_total_vec *entries,
                    bool as_threads, size_t limit);
