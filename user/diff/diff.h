/* What got slower or faster between two recordings, and whether that is more than chance. */
#pragma once

#include "diff/diff_model.h"
#include "diff/match.h"
#include "tables/describe.h"

/* A change within the margin is called unclear, and not noise, if it is this much of its own time. */
#define DIFF_LARGE_CHANGE 0.2

/*
 * Both readings have samples, are of one mode, and outlive the diff, which must not be moved. If their
 * datasets keep bins, the variance of each time is measured from them.
 */
void diff_init(struct diff *diff, const struct reading *before, const struct reading *after,
               struct diff_options options);
void diff_free(struct diff *diff);

/* The change, in percent of the earlier recording's whole time. */
double diff_impact(const struct diff *diff, const struct diff_change *change);
/* The impact that a function with half of the time needs, to be more than noise. */
double diff_resolution(const struct diff *diff);

/* The row that best explains a change of that kind by more than `percent`, mine if possible; else NULL. */
const struct diff_row *diff_leader(const struct diff *diff, enum diff_verdict verdict, double percent,
                                   const struct diff_change **change);

/* Orders changes: slower, faster, noise, each with the largest first. */
int diff_compare(const struct diff_change *a, const struct diff_change *b);
const char *diff_verdict_name(enum diff_verdict verdict);

/* Sentences, which the caller frees. */
NEVER_NULL char *diff_describe_side(const char *word, const struct reading *reading);
NEVER_NULL char *diff_describe_overall(const struct diff *diff);
NEVER_NULL char *diff_describe_leader(const struct diff *diff, const struct diff_row *row,
                                      const struct diff_change *change);
/* For when no row leads: how much that says. */
NEVER_NULL char *diff_describe_no_change(const struct diff *diff);
NEVER_NULL char *diff_describe_scale(const struct diff *diff);
/* Appends the answer: the overall change, then the leaders or the lack of them. */
void diff_describe_headline(const struct diff *diff, text_vec *sentences);
/* Appends both recordings' warnings. */
void diff_describe_warnings(const struct diff *diff, text_vec *warnings);
