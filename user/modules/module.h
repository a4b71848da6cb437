/*
 * A file of code, shared by every process that maps it. Each is probed for Python when it is first seen. Its
 * tables are built only once a sample needs them, on another thread: all at once if the file is small, and
 * otherwise for one part of its code at a time.
 */
#pragma once

#include "binary/source_lines.h"
#include "kernel/table_array.h"
#include "naming/builtins.h"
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

/* What a recording keeps of the source files that it samples. */
enum source_wish {
	SOURCE_IGNORED,
	SOURCE_DIGEST,
	SOURCE_TEXT,
};

struct module_options {
	bool for_bpf; /* Unwind tables are kept where it can read them. */
	struct py_version forced_version;
	bool native_lines;
	bool python_only; /* Native frames will not be shown, so only those that shape a stack need names. */
	enum source_wish source;
	bool classes;
};

struct module_part {
	struct module *module;
	u32 index;
	bool is_ready;             /* Until then a job has it. */
	struct unwind_table table; /* Once it is ready, its cells lie in the module's array. */
	struct symbols symbols;
};

/* The path of code that no file holds. */
#define ANONYMOUS_CODE "[anon]"

/* Code that a process has generated, and where its compilers keep their lists. See process/gdb_jit.h. */
struct generated_code {
	struct address_range range; /* Empty for a file. */
	u64 descriptors[4];
	u32 descriptor_count;
	u32 pid; /* While it loads. */
};

struct module {
	struct module_options options;
	struct module_key key;
	u64 reported_device; /* As mmap events and /proc give them. */
	u64 reported_inode;
	char *path;
	u32 id; /* Never used twice. Also its table's id in the kernel. */
	enum module_state state;
	bool is_elf; /* Or generated code, which ELF objects in memory may describe. */
	bool is_kernel;
	bool has_stalled; /* Its file system did not answer. It is worth another try. */
	u64 last_mapped;
	u64 last_used; /* By a sample. */
	int root;      /* While it loads: where to look for its debug file. */

	struct image image; /* Closed while no process maps it, so that its file system can be unmounted. */
	struct python_file python;
	u64 jit_descriptor; /* Valid with `python`. */
	struct generated_code generated;
	struct code_parts layout;
	VEC(struct module_part *) parts; /* NULL for those that no sample has touched. */
	size_t part_bytes;
	u32 parts_out; /* That jobs have. They read `image` and `names`. */
	struct table_array array;
	struct symbol_source names; /* Closed unless there are parts to come. */
	struct symbols symbols;     /* Of the kernel alone. */
	struct source_lines *lines; /* NULL unless they were wanted and found. */
	landmark_vec landmarks;
	struct builtins builtins;
	u32 searches_left; /* For the built-ins that an extension makes as it is imported. */
	u64 next_search;
};

NEVER_NULL struct module *module_new(u32 id, const char *path, const struct module_options *options);

/* The slow part of each state, as jobs for another thread. Meanwhile only what the state says is valid may be
 * read. */
void module_probe(void *module);
void module_load(void *module);
/* Accepts NULL. */
void module_free(void *module);

/* The part that holds a virtual address of the file, or NULL if that is not ready. */
const struct module_part *module_part_at(const struct module *module, u64 address);
/* For a loaded ELF file. A part goes through these in turn; the second is a job for another thread. */
struct module_part *module_part_new(struct module *module, u32 index);
void module_part_build(void *part);
/* Returns true if the module's array is a new one. */
bool module_part_finish(struct module *module, struct module_part *part);

bool module_is_greenlet(const struct module *module);

/* The memory that its tables take. */
size_t module_bytes(const struct module *module);
/* Makes a loaded module merely probed, with a new id. Returns one that holds its tables, for module_free().
 */
struct module *module_unload(struct module *module, u32 id);
