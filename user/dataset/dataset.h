/* Captures read into memory, filtered and added up: what a reading is made from. */
#pragma once

#include "dataset/levels.h"
#include "dataset/measure.h"
#include "dataset/requests.h"
#include "dataset/time_bins.h"
#include "profile/lens.h"

/* Which samples count. All zeroes keeps every one. */
struct filter {
	id_vec pids;
	const char *thread;    /* A thread id, or a Python or kernel thread name. */
	const char *container; /* The start of an id. */
	u64 from;              /* Nanoseconds since the capture's start. */
	u64 to;                /* 0 is its end. */
	u64 since;             /* Unix time in nanoseconds. */
	u64 until;             /* 0 is no limit. */
	bool gil_only;
	bool has_mode; /* Otherwise captures are read as they were recorded. */
	enum profile_mode mode;
	enum awaiting awaiting;
	struct request_filter requests;
};

/* The samples that differ only in time, weight and CPU. */
struct total {
	u32 thread;
	u32 stack;
	u32 related;
	u32 labels;
	u16 state;
	u16 role;
	u32 holds_gil;
	u64 count;
	u64 weight;
	u64 waits;
};

typedef VEC(struct total) total_vec;

static inline struct total total_of(const struct sample *sample)
{
	return (struct total){sample->thread, sample->stack, sample->related,   sample->labels,
	                      sample->state,  sample->role,  sample->holds_gil, 1,
	                      sample->weight, sample->waits};
}

/* Totals that are kept to one side, since their time overlaps that of the others. */
struct side_totals {
	total_vec totals;
	struct hashmap ids;
};

/* Unix times. */
struct time_span {
	u64 started;
	u64 ended;
};

struct dataset;

/* Gets each sample that counts, in the order of the file; and also stretches between polls, first
 * touches, exceptions, fatal signals and the gauges that count. A wait for the GIL has its holder in every
 * mode. */
struct watcher {
	void (*see)(void *context, const struct dataset *dataset, const struct sample *sample);
	void *context;
};

struct dataset {
	struct profile profile;
	struct lens lens;
	struct filter filter;
	bool keeps_samples; /* Without it, memory follows the distinct stacks alone. */
	total_vec totals;
	VEC(struct sample) samples; /* In order of time. */
	struct hashmap total_ids;
	u64 count;
	u64 weight;
	u64 filtered_out;
	u64 in_other_modes;
	double drawn, drawn_squares; /* Sums over the weights of the samples that were added. */
	struct side_totals awaited;  /* With AWAITING_APART. */
	struct side_totals held;     /* Of the stream STREAM_HOLDERS. */
	bool keeps_bins;             /* Set it before the first sample. */
	struct time_bins bins;
	struct watcher watcher;
	struct levels levels;
	struct requests requests;
	enum request_detail request_detail; /* Set it before the first sample. */
	bool is_history;                    /* It was read from an agent's directory. */
	const char
	        *text_format; /* "folded text" or the like, if it was read from stacks that have no times. */
	const struct measure *measure; /* If set, it overrules what the mode and the event say. */
	bool lacks_mode;               /* The file does not say whether it holds CPU time or wall time. */
	bool lacks_states;             /* Nor what kind of time each stack is. */
	u32 recorded_mode;
	VEC(struct time_span) spans; /* Of each capture, in the order of their starts. */
};

/* The filter may be NULL; what it points at must outlive the dataset. */
void dataset_init(struct dataset *dataset, const struct filter *filter, bool keeps_samples);
void dataset_free(struct dataset *dataset);

/* A sample_fn, for samples whose ids are those of the dataset's profile. */
void dataset_add(void *dataset, const struct sample *sample);
/* After the last sample: adds those that were held back for their requests. */
void dataset_finish(struct dataset *dataset);
/* Adds to the totals as it is, past the filter. */
void dataset_add_total(struct dataset *dataset, struct total total);
/* The position of a total that it has. */
u32 dataset_position(const struct dataset *dataset, struct total total);
/* For what has no time: applies the rest of the filter. */
void dataset_add_timeless(struct dataset *dataset, struct total total);
/* Adds another dataset's totals, requests and counters, and widens the span to cover it. */
void dataset_merge(struct dataset *dataset, const struct dataset *other);

/* How many stacks the counters speak of. Filters do not apply to counters. */
u64 dataset_stacks(const struct dataset *dataset);
const struct measure *dataset_measure(const struct dataset *dataset);

/* The part of the recording that the filter keeps: its start in Unix time, and its length, never 0. */
u64 dataset_start(const struct dataset *dataset);
u64 dataset_duration(const struct dataset *dataset);
/* That length, less the gaps between its captures. */
u64 dataset_covered(const struct dataset *dataset);

/* What one sample weighs, for the purpose of noise. Of events, those in long runs weigh more. */
double dataset_quantum(const struct dataset *dataset);
