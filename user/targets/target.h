/* One program image of one process: from a fork or exec to the next exec or the exit. */
#pragma once

#include "modules/address_space.h"
#include "modules/cache.h"
#include "process/file_view.h"
#include "process/perf_map.h"
#include "python/code_cache.h"
#include "python/greenlets.h"
#include "python/runtime.h"

enum verdict {
	TARGET_UNDECIDED, /* Just started: it may yet load Python, so its samples are kept for now. */
	TARGET_WANTED,
	TARGET_IGNORED,
};

/* A search for an eval_anchor costs a stack copy, so a process gets only so many. */
#define MAX_ANCHOR_SEARCHES 64

/* How the native walk gets past code that it cannot unwind, and how we came to know. */
struct anchor_search {
	struct eval_anchor found;
	u32 searches;
	bool is_seen; /* In a walk, and not found by search. */
};

struct ended_thread {
	u64 time;
	u32 tid;
};

struct target {
	u32 pid;
	u32 parent;             /* Its PID; 0 if that has not been looked up. */
	u32 inner_pid;          /* In its own namespace; likewise. */
	u64 serial;             /* Never used twice. */
	u64 born;               /* CLOCK_MONOTONIC; 0 if it was there before us. */
	u64 died;               /* 0 while it lives. */
	struct target *earlier; /* What had this PID before it. */
	enum verdict verdict;
	bool stale;           /* Its mappings have changed since target_review(). */
	bool config_outdated; /* The kernel's config is out of date. */
	bool queued;          /* It is on the tracker's list of those to update. */
	bool configured;
	bool may_have_ended;
	bool has_presumed;        /* Some mapping is. */
	const char *other_python; /* The name of an implementation that is not CPython, or NULL. */
	bool is_python;
	bool may_presume;   /* BPF need not read its steady code in every sample. */
	bool replaces_code; /* It has replaced code that was presumed steady, so its code is always read. */
	bool has_ending;    /* The signal that ended it has been passed on. */
	bool has_jit;       /* CPython's own has been seen at work. */
	bool has_requests;  /* It is kept after its end, until they have been passed on. */
	bool is_described;
	u64 described_at; /* A time by which its command line had been read; 0 if it is its parent's. */
	u64 last_sample;
	u64 rescan_at; /* When to look for code that has been unmapped, or 0. */

	u32 holds;    /* While there are any, it is kept with all its past mappings. */
	u32 revision; /* Rises when its name, script, cgroup or Python changes. */

	char comm[16];
	char former_comm[16];
	u64 renamed_at;
	char *script;
	char *cgroup;
	u64 cgroup_id;
	struct file_view files;
	struct address_space space;
	struct guard *guard; /* For the files of its mappings. */
	VEC(struct runtime) runtimes;
	struct anchor_search anchor;
	u64 mapped_at; /* The time of its last mmap event. */
	u64 exec_pages;
	u64 salt;
	u64 armed_by; /* The serial of the process whose breakpoints it has, or 0. */
	u64 armed_at;
	u64 notes_ends_until;
	VEC(struct ended_thread) thread_ends; /* Whoever asks for them takes them away. */

	struct py_requests
	        requests; /* Its calls, and its wish for looks. The rest follows from its runtime. */
	struct code_cache codes;
	struct perf_map perf_map;
	struct hashmap kept_code; /* A word of anonymous code by its address, for the samples that wait. */
};

struct target *target_new(u32 pid, u64 serial, u64 born);
/* What a forked child shares with its parent. */
void target_inherit(struct target *child, const struct target *parent);
void target_free(struct target *target);

/* Returns false if the process has too many mappings. A file is opened unless `presumed` is given for it. */
bool target_map(struct target *target, struct modules *modules, const struct code_region *region,
                struct module *presumed, u64 time, u64 now);
/* Brings the mappings in line with /proc; what is new dates from `time`. Returns 0 or a negative errno. */
int target_scan(struct target *target, struct modules *modules, u64 time, u64 now);
/* Finds the interpreters among the mappings. Returns false while some file is still being probed. */
bool target_review(struct target *target);
/* Gives modules to its anonymous mappings, if it has a compiler that may describe them. */
void target_adopt_generated(struct target *target, struct modules *modules);
/* Reads its script's name, its cgroup and how it sees files, while it is still there. */
void target_describe(struct target *target);
void target_rename(struct target *target, const char *comm, u64 time);

/* A reader of its memory, for the caller to close. Nothing can be read once it has ended. */
struct remote target_memory(const struct target *target);

/* By the address of its PyCode_Type, or NULL. */
struct runtime *target_runtime(const struct target *target, u64 code_type);
/* The one to speak of when there are several, or NULL. */
const struct runtime *target_main_runtime(const struct target *target);
/* Tells the census where greenlet's extension module is, if that has been loaded. */
void target_find_greenlets(const struct target *target, struct greenlet_census *census);
