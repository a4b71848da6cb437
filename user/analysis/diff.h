/* What got slower or faster between two recordings, and whether that is more than chance. */
#pragma once

#include "analysis/describe.h"
#include "analysis/match.h"

enum diff_scaling {
	/* So that the functions that did not change take the same time: one regression moves no other row. */
	SCALE_AUTO,
	SCALE_TOTAL, /* So that both recordings take the same time, which compares shares. */
	SCALE_NONE,  /* Both did the same work. */
};

/* What the scale came from. SCALE_AUTO ends in one of the first three. */
enum diff_basis {
	BASIS_UNCHANGED,
	BASIS_ALL_CHANGED, /* Everything moved with the whole, so the scale is the natural one. */
	BASIS_TOO_FEW,     /* Likewise, for want of samples. */
	BASIS_ASKED,
};

struct diff_options {
	struct view_options view;
	enum diff_scaling scaling;
};

enum diff_verdict {
	VERDICT_SLOWER,
	VERDICT_FASTER,
	VERDICT_NOISE,
};

/* Nanoseconds, on the scale of the earlier recording. */
struct diff_change {
	double before;
	double after;
	double margin; /* A smaller difference is noise. */
	enum diff_verdict verdict;
};

struct diff_row {
	u32 frame; /* Of the merged dataset. */
	bool is_python;
	bool is_mine;
	struct diff_change self; /* As in stats.h. */
	struct diff_change total;
	struct diff_change charged; /* Of my code, as in mine.h. */
	u32 line;                   /* Of a function of mine: its line whose charge moved most that way. */
	u32 call;                   /* What that line mostly calls, or 0. */
};

/* If a time t did not change, its difference has the variance (before + after) * t + relative * t^2. */
struct diff_noise {
	double before, after, relative;
	double deviations;      /* In a margin. */
	double mine_deviations; /* Fewer, since there are fewer rows of mine to stand out by chance. */
	double least;           /* The smallest margin. */
};

struct diff {
	struct dataset *before;
	struct dataset *after;
	struct diff_options options;
	struct dataset merged;
	/* Each recording holds a program from start to end. Otherwise they are stretches of longer runs. */
	bool whole_runs;
	struct diff_change overall; /* On the natural scale: 1 for whole runs, else that of equal lengths. */
	double scale;               /* What the later recording's times were multiplied by. */
	enum diff_basis basis;
	struct diff_noise noise;
	/* Python first; then by self time: slower, faster, noise, largest first. */
	VEC(struct diff_row) rows;
};

/*
 * Both datasets have samples, are of one mode, have been through reading.h, and outlive the diff. If they
 * keep bins, the variance of each time is measured from them.
 */
void diff_init(struct diff *diff, struct dataset *before, struct dataset *after, struct diff_options options);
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
NEVER_NULL char *diff_describe_side(const char *word, const struct dataset *dataset);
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
