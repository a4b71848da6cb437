/* What `pyebpf report` and `pyebpf diff` print. docs/reference/viewing.md explains the columns and the JSON.
 */
#pragma once

#include "diff/diff.h"
#include "findings/findings.h"
#include "report/sections.h"
#include "tables/sequence.h"

/* In the order in which they are printed. */
enum report_table {
	TABLE_FINDINGS,
	TABLE_REQUESTS,
	TABLE_EXCEPTIONS,
	TABLE_MINE,
	TABLE_AWAITING,
	TABLE_HOLDERS,
	TABLE_WAITS,
	TABLE_POOLS,
	TABLE_MEMORY,
	TABLE_PACKAGES,
	TABLE_TREE,
	TABLE_PROCESSES,
	TABLE_THREADS,
	TABLE_FUNCTIONS,
	TABLE_NATIVE,
	TABLE_COUNT,
};

/* Then comes "all", and NULL. */
extern const char *const report_table_names[TABLE_COUNT + 2];

struct report_options {
	const found_vec *findings;
	const char *source;   /* As for report_findings(). */
	u32 tables;           /* A bit for each. */
	bool has_only_tables; /* Otherwise they follow the first screen. */
	bool is_for_why;      /* It has given the warnings, and takes none of these options. */
	bool by_total;
	size_t limit;           /* Rows in a table, or 0 for the usual number. */
	const char *callers;    /* A name for stats_find(), or NULL. */
	const char *annotate;   /* Likewise. */
	const char *source_dir; /* Where to look for sources that are not at their recorded paths, or NULL. */
};

/*
 * One screen with the findings and where the time went, or the tables that were asked for. In the reading's
 * options, BY_LINE lists lines.
 */
void report_overview(struct sheet *sheet, const struct stats *stats, const struct sequence *sequence,
                     const struct report_options *options);
/* Where the time branches, from the root down. */
void report_call_tree(struct sheet *sheet, const struct reading *reading);
/* The paths that lead to a function, from it up. */
void report_callers(struct sheet *sheet, const struct stats *stats, const struct stats_row *function);
/* A function's source with each line's time, or its lines alone if the source cannot be read. */
void report_annotate(struct sheet *sheet, const struct stats *stats, const struct stats_row *function,
                     const char *source_dir);
/* Likewise every line of the function's file. */
void report_annotate_file(struct sheet *sheet, const struct stats *stats, const struct stats_row *function,
                          const char *source_dir);
/* The findings are those of its later side. */
void report_diff(struct sheet *sheet, const struct diff *diff, const found_vec *findings, size_t limit,
                 bool by_total);

/*
 * The stats are of the same samples as the reading, as they were recorded. `only` is some of their functions,
 * which then get their callers; NULL is all.
 */
void report_json(FILE *out, const struct reading *for_people, const struct sequence *sequence,
                 const struct stats *stats, const stats_rows *only, const struct report_options *options);
void report_diff_json(FILE *out, const struct diff *diff, const found_vec *findings);
