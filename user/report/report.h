/* What `pyebpf report` and `pyebpf diff` print. docs/viewing.md explains the columns and the JSON. */
#pragma once

#include "analysis/diff.h"
#include "base/json.h"
#include "report/sections.h"

struct causes;

struct report_options {
	struct view_options view; /* BY_LINE lists lines, and thread_roots adds a table of threads. */
	bool by_total;
	const struct causes *causes;
	size_t limit;           /* Rows in a table. */
	const char *callers;    /* A name for stats_find(), or NULL. */
	const char *annotate;   /* Likewise. */
	const char *source_dir; /* Where to look for sources that are not at their recorded paths, or NULL. */
};

/* The summary, my code, the packages, the call tree and the hottest functions. */
void report_overview(struct sheet *sheet, const struct stats *stats, const struct report_options *options);
/* Where the time branches, from the root down. */
void report_call_tree(struct sheet *sheet, struct dataset *dataset, enum view_frames frames);
/* The paths that lead to a function, from it up. */
void report_callers(struct sheet *sheet, const struct stats *stats, const struct stats_row *function);
/* A function's source with each line's time, or its lines alone if the source cannot be read. */
void report_annotate(struct sheet *sheet, const struct stats *stats, const struct stats_row *function,
                     const char *source_dir);
/* Likewise every line of the function's file. */
void report_annotate_file(struct sheet *sheet, const struct stats *stats, const struct stats_row *function,
                          const char *source_dir);
void report_diff(struct sheet *sheet, const struct diff *diff, size_t limit, bool by_total);

/*
 * `only` is some of the functions, which then get their callers; NULL is all. The stats are of every sample
 * as it was recorded; afterwards their dataset is as reading_simplify() leaves it.
 */
void report_json(FILE *out, const struct stats *stats, const stats_rows *only,
                 const struct report_options *options);
/* The keys that say which frame an object is about. */
void report_put_frame(yajl_gen json, const struct profile *profile, u32 id);
void report_diff_json(FILE *out, const struct diff *diff);
