/*
 * Every module that some process maps, found by the identity of its file. Whatever is slow about a module is
 * done on another thread, so that the ring never waits for it.
 */
#pragma once

#include "base/hashmap.h"
#include "base/job_queue.h"
#include "modules/module.h"
#include "process/procfs.h"
#include "profile/counters.h"

struct modules {
	struct module_options options;
	counter_vec *counters;
	struct hashmap by_key; /* To struct module *. */
	struct job_queue
	        *jobs; /* NULL until modules_start(); until then the caller's thread does the work. */
	struct job_queue
	        *kernel_jobs; /* Kernel symbols take a tenth of a second, which no table should wait for. */
	struct module *vdso;
	struct module *kernel;
	u32 last_id;
	u32 jobs_out; /* That the queues have yet to give back. */
};

void modules_init(struct modules *modules, struct module_options options, counter_vec *counters);
int modules_start(struct modules *modules, struct error *error);
/* Accepts a zeroed struct. */
void modules_free(struct modules *modules);

/* NULL for anonymous memory. A file that cannot be read gives a module with only a path. */
struct module *modules_get(struct modules *modules, u32 pid, const struct code_region *region, u64 now);
/* Starts to load it unless that has begun. Returns whether it is loaded. */
bool modules_require(struct modules *modules, struct module *module, u32 pid);
/* Takes in the finished work. Returns whether there was any; `probed` says if some was a probe. */
bool modules_collect(struct modules *modules, bool *probed);
static inline bool modules_busy(const struct modules *modules)
{
	return modules->jobs_out;
}

/* Closes those whose last_mapped is before `now`, and frees them after a while. */
void modules_sweep(struct modules *modules, u64 now);
