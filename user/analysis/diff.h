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
	struct diff_change self; /* As in stats.h. */
	struct diff_change total;
};

/* If a time t did not change, its difference has the variance (before + after) * t + relative * t^2. */
struct diff_noise {
	double before, after, relative;
	double deviations; /* In a margin. */
	double least;      /* The smallest margin. */
	double native_limit[VERDICT_NOISE +
	                    1]; /* By verdict: a larger change in a row that is not Python is noise. */
};

struct diff {
	struct dataset *before;
	struct dataset *after;
	struct diff_options options;
	struct dataset merged;
	double scale; /* What the later recording's times were multiplied by. */
	struct diff_noise noise;
	VEC(struct diff_row)
	rows; /* Python first; then by self time: slower, faster, noise, largest first. */
};

/* Both datasets have samples, are of one mode, and outlive the diff. */
void diff_init(struct diff *diff, struct dataset *before, struct dataset *after, struct diff_options options);
void diff_free(struct diff *diff);

/* The change, in percent of the earlier recording's whole time. */
double diff_impact(const struct diff *diff, const struct diff_change *change);
/* The row that slowed by most beyond noise, if by more than `percent` in self or total time; else NULL. */
const struct diff_row *diff_regression(const struct diff *diff, double percent,
                                       const struct diff_change **change);

const char *diff_verdict_name(enum diff_verdict verdict);

/* Sentences, which the caller frees. */
NEVER_NULL char *diff_describe_side(const char *word, const struct dataset *dataset);
NEVER_NULL char *diff_describe_regression(const struct diff *diff, const struct diff_row *row,
                                          const struct diff_change *change);
NEVER_NULL char *diff_describe_scale(const struct diff *diff);
/* Appends both recordings' warnings. */
void diff_describe_warnings(const struct diff *diff, text_vec *warnings);
