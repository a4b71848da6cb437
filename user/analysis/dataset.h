/* Captures read into memory, filtered and added up: what every export and report starts from. */
#pragma once

#include "analysis/levels.h"
#include "analysis/time_bins.h"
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
};

/* The samples that differ only in time, weight and CPU. */
struct total {
	u32 thread;
	u32 stack;
	u32 labels;
	u16 state;
	u16 holds_gil;
	u64 count;
	u64 weight;
	u64 waits;
};

static inline struct total total_of(const struct sample *sample)
{
	return (struct total){sample->thread, sample->stack,     sample->labels,
	                      sample->state,  sample->holds_gil, 1,
	                      sample->weight, sample->waits};
}

/* What an idle thread waits as. See idle.h. */
enum idle_kind {
	IDLE_NOT,
	IDLE_EVENT_LOOP,
	IDLE_SERVER,
	IDLE_WORKER,
	IDLE_SUPERVISOR,
	IDLE_KIND_COUNT,
};

struct idle_totals {
	u64 count;
	u64 weight;
	u64 by_kind[IDLE_KIND_COUNT];
	size_t threads;
};

/* A larger one overrules a smaller: a forked worker's stacks have its master's frames too. */
enum process_role {
	PROCESS_PLAIN,
	PROCESS_MASTER,
	PROCESS_WORKER,
};

/* Unix times. */
struct time_span {
	u64 started;
	u64 ended;
};

struct dataset {
	struct profile profile;
	struct lens lens;
	struct filter filter;
	bool keeps_samples; /* Without it, memory follows the distinct stacks alone. */
	VEC(struct total) totals;
	VEC(struct sample) samples; /* In order of time. */
	struct hashmap total_ids;
	u64 count;
	u64 weight;
	u64 filtered_out;
	u64 in_other_modes;
	double drawn, drawn_squares; /* Sums over the weights of the samples that were added. */
	struct hashmap
	        awaited; /* With AWAITING_APART: from a stack to its nanoseconds, which no total has. */
	bool keeps_bins; /* Set it before the first sample. */
	struct time_bins bins;
	/* If set, it gets each sample that counts, with its own stack; and also stretches between polls, and
	 * first touches. */
	sample_fn *watcher;
	void *watcher_context;
	struct levels levels;
	bool is_history;             /* It was read from an agent's directory. */
	bool is_folded;              /* It was read from folded text, which has no times. */
	VEC(struct time_span) spans; /* Of each capture, in the order of their starts. */
	/* The rest is filled in by reading.h. Neither weight is part of the dataset's. */
	u64 out_of_focus;
	struct idle_totals idle;
	byte_vec roles; /* The enum process_role of each process id. */
};

/* The filter may be NULL; what it points at must outlive the dataset. */
void dataset_init(struct dataset *dataset, const struct filter *filter, bool keeps_samples);
void dataset_free(struct dataset *dataset);

/* A sample_fn, for samples whose ids are those of the dataset's profile. */
void dataset_add(void *dataset, const struct sample *sample);
/* Adds to the totals as it is, past the filter. */
void dataset_add_total(struct dataset *dataset, struct total total);
/* For what has no time: applies the rest of the filter. */
void dataset_add_timeless(struct dataset *dataset, struct total total);
/* Adds another dataset's totals and counters, and widens the span to cover it. */
void dataset_merge(struct dataset *dataset, const struct dataset *other);

/* `stacks` holds the replacement of each stack id that has samples. */
void dataset_replace_stacks(struct dataset *dataset, const id_vec *stacks);
/* Removes the totals, and their samples, whose positions in `dropped` are not 0. */
void dataset_drop(struct dataset *dataset, const byte_vec *dropped);

/* How many stacks the counters speak of. Filters do not apply to counters. */
u64 dataset_stacks(const struct dataset *dataset);
bool dataset_has_several_processes(const struct dataset *dataset);

/* The part of the recording that the filter keeps: its start in Unix time, and its length, never 0. */
u64 dataset_start(const struct dataset *dataset);
u64 dataset_duration(const struct dataset *dataset);
/* That length, less the gaps between its captures. */
u64 dataset_covered(const struct dataset *dataset);

/* Whether the weights are occurrences of an event, or bytes. */
static inline bool dataset_counts(const struct dataset *dataset)
{
	return *dataset->profile.info.shown.name;
}

/* Otherwise outputs count samples in cpu mode, and time in the timed modes. */
static inline bool dataset_is_timed(const struct dataset *dataset)
{
	return profile_mode(&dataset->profile)->is_timed && !dataset_counts(dataset);
}

/* Counts from folded text have no rate, so people are shown no time for them. */
static inline bool dataset_knows_time(const struct dataset *dataset)
{
	return dataset_is_timed(dataset) || (!dataset->is_folded && !dataset_counts(dataset));
}

static inline bool dataset_is_weighed(const struct dataset *dataset)
{
	return dataset_is_timed(dataset) || dataset_counts(dataset);
}

/* A "value" is samples of the timer in cpu mode, and otherwise a weight. */
static inline u64 dataset_value(const struct dataset *dataset, const struct total *total)
{
	return dataset_is_weighed(dataset) ? total->weight : total->count;
}

static inline u64 dataset_whole(const struct dataset *dataset)
{
	return dataset_is_weighed(dataset) ? dataset->weight : dataset->count;
}

/* What one sample weighs, for the purpose of noise. Of events, those in long runs weigh more. */
static inline double dataset_quantum(const struct dataset *dataset)
{
	if (!dataset_counts(dataset))
		return (double)dataset->profile.info.period;
	return dataset->drawn > 0 ? dataset->drawn_squares / dataset->drawn : 1;
}

/* Of a value, as JSON and pprof name it. */
static inline const char *dataset_unit(const struct dataset *dataset)
{
	if (dataset_counts(dataset))
		return dataset->profile.info.shown.unit == UNIT_BYTES ? "bytes" : "count";
	return dataset_is_timed(dataset) ? "nanoseconds" : "samples";
}

/* In the unit of the weights. */
static inline double dataset_time_of(const struct dataset *dataset, u64 value)
{
	return value ? (double)value * (double)dataset->weight / (double)dataset_whole(dataset) : 0;
}
