/*
 * Every module that some process maps, found by the identity of its file. Whatever is slow about a module is
 * done on another thread, so that the ring never waits for it.
 */
#pragma once

#include "base/hashmap.h"
#include "base/job_queue.h"
#include "kernel/table_upload.h"
#include "modules/mapped_file.h"
#include "profile/counters.h"

struct modules {
	struct module_options options;
	counter_vec *counters;
	struct hashmap by_key;    /* To struct module *. */
	struct hashmap by_report; /* The newest for each device and inode, as mmap events give them. */
	struct guard guard;
	struct job_queue
	        *jobs; /* NULL until modules_start(); until then the caller's thread does the work. */
	struct job_queue
	        *kernel_jobs; /* Kernel symbols take a tenth of a second, which no table should wait for. */
	struct job_queue *part_jobs; /* A walk may need dozens of parts, one after the other. */
	struct table_uploads uploads;
	struct module *vdso;
	struct module *kernel;
	bool is_full;   /* For the caller to set. No more tables are built while it is. */
	int open_error; /* The errno of the last file that could not be opened. */
	u32 last_id;
	u32 jobs_out; /* That the queues have yet to give back. */
};

void modules_init(struct modules *modules, struct module_options options, counter_vec *counters);
int modules_start(struct modules *modules, struct error *error);
/* Accepts a zeroed struct. */
void modules_free(struct modules *modules);

/* NULL for anonymous memory. A file that cannot be read gives a module with only a path. */
struct module *modules_get(struct modules *modules, u32 pid, const struct code_region *region, u64 now);
/*
 * As that, but without opening anything: a file that is not Python, and had this device, inode and path a
 * moment ago. It is all but certainly the same, and good enough for a process that is not sampled. NULL if
 * there is none.
 */
struct module *modules_presume(struct modules *modules, const struct code_region *region, u64 now);
/* A new module for an anonymous mapping of a process that has such lists. */
struct module *modules_add_generated(struct modules *modules, struct generated_code code);
/* Starts to load it unless that has begun. Returns whether it is loaded. */
bool modules_require(struct modules *modules, struct module *module, u32 pid);
/* The same for the tables of one virtual address of an ELF file. Returns them, or NULL until they are ready.
 */
const struct module_part *modules_require_part(struct modules *modules, struct module *module, u64 address,
                                               u32 pid);
/* Takes in the finished work. Returns whether there was any; `probed` says if some was a probe. */
bool modules_collect(struct modules *modules, bool *probed);
static inline bool modules_busy(const struct modules *modules)
{
	return modules->jobs_out || modules->uploads.pending;
}

/* Closes those whose last_mapped is before `now`, and frees them after a while. */
void modules_sweep(struct modules *modules, u64 now);

/* Frees its tables, which no job may have. It is loaded again when a sample needs it. */
void modules_unload(struct modules *modules, struct module *module);
