/*
 * Suspended asyncio tasks and parked greenlets. No thread runs them, so BPF never meets them, and they are
 * read from here. In the modes that show waiting, each process has rounds at random times. In a round, each
 * task that awaits no other is charged the time since the last one; of very many, some are drawn to stand for
 * all.
 *
 * In any mode, this also finds what BPF needs in order to follow a running task to its awaiters.
 */
#pragma once

#include "base/budget.h"
#include "python/greenlets.h"
#include "python/imports.h"
#include "sampler/options.h"
#include "sampler/pipeline.h"
#include "stacks/suspended.h"

/* What is kept of one process between rounds. */
struct task_watch {
	u64 last_round;
	u64 next_round;
	u64 charged_until; /* Later than the last round, if one was charged ahead. */
	u64 pause;         /* Grows while it has neither tasks nor greenlets, or is dormant. */
	bool has_work;
	bool has_warned;
	bool knows_of_unfollowed;
	bool is_listed;
	u32 rounds;
	u32 empty_rounds; /* In a row, with no task or greenlet at all. */
	u32 still_rounds; /* In a row since it last ran, with nothing to find. */
	u64 cpu_time;     /* Its own, before the last round. */
	u64 drawn_among;  /* How many processes were working when its pause was drawn. */
	double mean_cost; /* Of its rounds but the first, which says nothing of later ones. */
	u64 waiting;      /* How many tasks and greenlets did in the last round. */
	struct greenlet_census census;
	struct imports imports;
	u64 next_survey; /* Of its threads. */
	u64 survey_pause;
};

struct tasks {
	struct pipeline *pipeline;
	struct suspended reader;
	struct hashmap watches; /* By their target's serial. */
	address_vec listed;
	struct budget budget;
	u32 thrift;  /* As sampler_thrift() says. */
	u64 working; /* How many processes have asyncio or greenlets, and are not dormant. */
	u64 due;     /* When tasks_step() next has something to do. */
	unsigned short random[3];
	u64 charges_from; /* 0 unless the mode shows waiting, and sampling has begun. */
	sample_fn *visit;
	void *context;
};

/* Without options->async, nothing is ever due. */
void tasks_init(struct tasks *tasks, struct pipeline *pipeline, const struct sampler_options *options,
                sample_fn *visit, void *context);
/* Accepts a zeroed struct. */
void tasks_free(struct tasks *tasks);

/* Times are the tracker's. With `charges`, waiting counts from now. */
void tasks_start(struct tasks *tasks, u64 now, bool charges);
/* Does the rounds that are due. */
void tasks_step(struct tasks *tasks, u64 now);
/* Charges the time since the last rounds. */
void tasks_stop(struct tasks *tasks, u64 now);

/* Opens the reader on a process whose Python can be read, and looks for asyncio. Otherwise returns NULL. */
struct task_watch *tasks_open(struct tasks *tasks, struct target *target);
void tasks_close(struct tasks *tasks);
/* Both fill tasks->listed, for the open process. */
void tasks_list_tasks(struct tasks *tasks, struct task_watch *watch);
void tasks_list_greenlets(struct tasks *tasks, struct task_watch *watch);
