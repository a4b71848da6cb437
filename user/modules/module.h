/*
 * A file of code, shared by every process that maps it. Each is probed for Python when it is first
 * seen; its tables are built only once a sample needs them, on a thread of their own.
 */
#pragma once

#include "base/hashmap.h"
#include "binary/source_lines.h"
#include "process/procfs.h"
#include "python/landmarks.h"

enum module_state {
	MODULE_PROBING,
	MODULE_PROBED, /* `python` is valid from here on. */
	MODULE_LOADING,
	MODULE_LOADED, /* And the rest from here. */
};

/* The device is 0 where the times alone tell files apart, so that containers share their layers. */
struct module_key {
	u64 device;
	u64 inode;
	u64 size;
	u64 modified;
	u64 changed;
};

struct module {
	struct module_key key;
	u64 reported_device; /* As mmap events and /proc give them. */
	u64 reported_inode;
	char *path;
	u32 id; /* Never used twice. Also its table's id in the kernel. */
	enum module_state state;
	bool is_elf;
	bool is_kernel;
	bool wants_lines;
	bool uploaded; /* BPF can search its table. */
	u64 last_mapped;
	int root; /* While it loads: where to look for its debug file. */

	struct image image; /* Closed while no process maps it, so that its file system can be unmounted. */
	struct python_file python;
	struct unwind_table table;
	struct symbols symbols;
	struct source_lines *lines; /* NULL unless they were wanted and found. */
	landmark_vec landmarks;
	int table_map;
};

struct loader;

struct modules {
	struct hashmap by_key; /* To struct module *. */
	struct loader *loader; /* NULL if files are only to be probed. */
	struct loader
	        *kernel_loader; /* Kernel symbols take a tenth of a second, which no table should wait for. */
	struct module *vdso;
	struct module *kernel;
	struct py_version forced_version;
	bool native_lines; /* For the caller to set. */
	u32 last_id;
	u32 jobs; /* That the loader has yet to give back. */
	/* These are for the caller to read and reset. */
	u64 unreadable;
	u64 oversized; /* Their tables did not fit the limits. */
};

/* `tables` is the kernel's map of unwind tables, or -1 if files are only to be probed. */
int modules_init(struct modules *modules, int tables, struct py_version forced_version, struct error *error);
/* Accepts a zeroed struct. */
void modules_free(struct modules *modules);

/* NULL for anonymous memory. A file that cannot be read gives a module with only a path. */
struct module *modules_get(struct modules *modules, u32 pid, const struct code_region *region, u64 now);
/* Starts to load it unless that has begun. Returns whether it is loaded. */
bool modules_require(struct modules *modules, struct module *module, u32 pid);
/* Takes in the loader's finished work. Returns whether there was any; `probed` says if some was a probe. */
bool modules_collect(struct modules *modules, bool *probed);
static inline bool modules_busy(const struct modules *modules)
{
	return modules->jobs;
}

/* Closes those whose last_mapped is before `now`, and frees them after a while. */
void modules_sweep(struct modules *modules, u64 now);

/* For the loader: the slow part of each state. */
void module_probe(struct module *module, struct py_version forced_version);
void module_load(struct module *module, int tables);
void module_free(struct module *module, int tables);
