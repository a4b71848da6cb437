/*
 * Each thread's Python stack without BPF, and so at once and without root. A sleeping thread's stack counts
 * if the thread has not run since before it was read. A running thread is read several times, and only the
 * outer frames on which all readings agree are kept.
 */
#pragma once

#include "sampler/options.h"
#include "sampler/tasks.h"
#include "targets/given_pids.h"

struct onlooker {
	const struct sampler_options *options;
	struct profile profile;
	struct given_pids given;
	struct modules modules;
	struct tracker tracker;
	struct pipeline pipeline;
	struct tasks tasks; /* For inventory.h. */
	struct name_place *name_places;
	struct hashmap clocks;
	bool falls_short; /* BPF would have told more. */
};

/* Whether it can find those processes: filters are BPF's work. */
bool onlooker_can_select(const struct selection *selection);
/* The caller closes it also after a failure. */
int onlooker_open(struct onlooker *onlooker, const struct sampler_options *options, struct error *error);
void onlooker_close(struct onlooker *onlooker);

/* Passes on one sample of each thread. With `gives_up`, it stops as soon as it falls short. */
void onlooker_look(struct onlooker *onlooker, bool gives_up, sample_fn *visit, void *context);
