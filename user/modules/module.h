/*
 * A file of code, shared by every process that maps it. Each is probed for Python when it is first
 * seen; its tables are built only once a sample needs them, on a thread of their own.
 */
#pragma once

#include "binary/source_lines.h"
#include "kernel/table_upload.h"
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

struct module_options {
	int tables; /* BPF's map of unwind tables, or -1. */
	struct py_version forced_version;
	bool native_lines;
};

struct module {
	struct module_options options;
	struct module_key key;
	u64 reported_device; /* As mmap events and /proc give them. */
	u64 reported_inode;
	char *path;
	u32 id; /* Never used twice. Also its table's id in the kernel. */
	enum module_state state;
	bool is_elf;
	bool is_kernel;
	bool has_stalled; /* Its file system did not answer. It is worth another try. */
	u64 last_mapped;
	u64 last_used; /* By a sample. */
	int root;      /* While it loads: where to look for its debug file. */

	struct image image; /* Closed while no process maps it, so that its file system can be unmounted. */
	struct python_file python;
	struct unwind_table table;
	struct symbols symbols;
	struct source_lines *lines; /* NULL unless they were wanted and found. */
	landmark_vec landmarks;
	struct table_upload upload;
};

NEVER_NULL struct module *module_new(u32 id, const char *path, const struct module_options *options);

/* The slow part of each state, as jobs for another thread. Meanwhile only what the state says is valid may be
 * read. */
void module_probe(void *module);
void module_load(void *module);
/* Accepts NULL. */
void module_free(void *module);

/* The memory that loading it took. */
size_t module_bytes(const struct module *module);
/* Makes a loaded module merely probed, with a new id. Returns one that holds its tables, for module_free().
 */
struct module *module_unload(struct module *module, u32 id);
