/* The processes and threads that have samples, each once however often it was renamed. */
#pragma once

#include "analysis/dataset.h"

struct roster_entry {
	u32 thread;  /* The latest id; a process is that thread's. */
	u32 process; /* Of a thread: its process's position in the roster. */
	u64 value;
	u64 running; /* Nanoseconds, as is `gil`. */
	u64 gil;
};

typedef VEC(struct roster_entry) roster_entries;

struct roster {
	roster_entries processes; /* Both have the largest value first. */
	roster_entries threads;
	id_vec positions; /* In `threads`, of each thread id that has samples. */
};

void roster_init(struct roster *roster, const struct dataset *dataset);
void roster_free(struct roster *roster);

static inline const struct profile_process *roster_process(const struct profile *profile,
                                                           const struct roster_entry *entry)
{
	return &profile->processes.items[profile->threads.items[entry->thread].process];
}

/* "gunicorn app.py". The caller frees it. */
NEVER_NULL char *roster_process_name(const struct profile *profile, const struct roster_entry *entry);
