/* The processes and threads that have samples, each once however often it was renamed. */
#pragma once

#include "reading/reading.h"

struct owner_total {
	u32 thread;  /* The latest id; a process is that thread's. */
	u32 process; /* Of a thread: its process's position in `processes`. */
	enum process_role role;
	u64 value;
	u64 running; /* Nanoseconds, as is `gil`. */
	u64 gil;     /* The part of that with the GIL. */
};

typedef VEC(struct owner_total) owner_total_vec;

struct owner_totals {
	owner_total_vec processes; /* Both have the largest value first. */
	owner_total_vec threads;
	id_vec positions; /* In `threads`, of each thread id that has samples. */
};

void owner_totals_init(struct owner_totals *owners, const struct reading *reading);
void owner_totals_free(struct owner_totals *owners);

static inline const struct profile_process *owner_process(const struct profile *profile,
                                                          const struct owner_total *entry)
{
	return &profile->processes.items[profile->threads.items[entry->thread].process];
}

/* "gunicorn app.py". The caller frees it. */
NEVER_NULL char *owner_process_name(const struct profile *profile, const struct owner_total *entry);
/* " (master)", " (worker)" or "". */
const char *owner_role_suffix(const struct owner_total *entry);
