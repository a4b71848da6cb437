/* What a diff consists of. diff.h makes one, and asks questions of it. */
#pragma once

#include "tables/endpoints.h"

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
	BASIS_TRAFFIC, /* Both have requests, and the scale makes them equally many. */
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

/* The sleeps that are charged to a row in one recording, as they were recorded. */
struct diff_waits {
	double time;
	u64 count;
};

struct diff_row {
	u32 frame; /* Of the merged reading. */
	bool is_python;
	bool is_mine;
	struct diff_change self; /* As in stats.h. */
	struct diff_change total;
	struct diff_change charged; /* Of my code, as in mine.h. */
	struct diff_waits waits[2]; /* Before and after. */
	u32 line;                   /* Of a function of mine: its line whose charge moved most that way. */
	u32 call;                   /* What that line mostly calls, or 0. */
};

enum diff_measure {
	MEASURE_SELF,
	MEASURE_TOTAL,
	MEASURE_CHARGED,
	MEASURE_COUNT,
};

static inline struct diff_change *diff_change_of(struct diff_row *row, enum diff_measure measure)
{
	return measure == MEASURE_SELF ? &row->self : measure == MEASURE_TOTAL ? &row->total : &row->charged;
}

static inline double diff_size(const struct diff_change *change)
{
	return change->after > change->before ? change->after - change->before
	                                      : change->before - change->after;
}

/* If a time t did not change, its difference has the variance (before + after) * t + relative * t^2. */
struct diff_noise {
	double before, after, relative;
	double deviations;      /* In a margin. */
	double mine_deviations; /* Fewer, since there are fewer rows of mine to stand out by chance. */
	double least;           /* The smallest margin. */
};

struct endpoint_change {
	const struct endpoint *before, *after;
	double trips[2]; /* For each request, to all peers. */
	enum diff_verdict verdict, trips_verdict;
};

struct diff {
	const struct reading *before;
	const struct reading *after;
	struct diff_options options;
	struct dataset matched;
	struct reading merged; /* Of that. Its values are weights. */
	/* Each recording holds a program from start to end. Otherwise they are stretches of longer runs. */
	bool whole_runs;
	bool has_overall;           /* They are whole runs, or their lengths are known. */
	double natural;             /* The scale of 1 for whole runs, else that of equal lengths. */
	struct diff_change overall; /* On that scale. */
	double runnable[2];         /* The share of each recording that is waiting for a CPU. */
	double scale;               /* What the later recording's times were multiplied by. */
	enum diff_basis basis;
	struct diff_noise noise;
	struct endpoints endpoints[2];
	VEC(struct endpoint_change) endpoint_changes; /* Of those that both have: slower, faster, noise. */
	double traffic_scale;                         /* 0 unless it is to be the scale. */
	bool mix_differs;
	/* Python first; then by self time: slower, faster, noise, largest first. */
	VEC(struct diff_row) rows;
};

/* Whether the figures after are not those that were recorded. */
static inline bool diff_is_scaled(const struct diff *diff)
{
	return diff->scale < 0.9995 || diff->scale > 1.0005;
}
