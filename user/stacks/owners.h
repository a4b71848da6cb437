/*
 * A sample's owners are its thread and that thread's process. This finds their entries in the profile, with
 * the names that they had when the sample was taken.
 */
#pragma once

#include "profile/profile.h"
#include "targets/target.h"

struct owners {
	struct profile *profile;
	struct name_place *places; /* BPF's. */
	struct hashmap threads;    /* By their target's serial and their id. */
	struct hashmap cgroups;    /* From id to path, for processes that are gone before we can ask. */
	struct hashmap workloads;  /* By container id. */
};

void owners_init(struct owners *owners, struct profile *profile, struct name_place *places);
/* Accepts a zeroed struct. */
void owners_free(struct owners *owners);

/* Finds the thread's Python name if BPF has not. Call it as soon as the sample arrives: threads end. */
void owners_notice(struct owners *owners, struct target *target, const struct sample_event *sample);
/*
 * Python rebuilds its table of threads as they come and go, which can spoil the one look that a sleeper gets.
 * Returns the thread's new entry if another look has found its name, or 0.
 */
u32 owners_name_late(struct owners *owners, struct target *target, u32 tid, u64 time);
/* The thread with the names that it had then. Call it for a thread's samples in their order. */
u32 owners_of_sample(struct owners *owners, const struct target *target, const struct sample_event *sample);
/* With the names of its last sample. */
u32 owners_thread(struct owners *owners, const struct target *target, u32 tid, u64 time);
/* For the way to a thread's frames. Zeroed if no sample has shown any. */
struct python_chain owners_last_chain(struct owners *owners, const struct target *target, u32 tid);
/* Forgets the threads that have long had no sample. No record before `complete_to` may be waiting. */
void owners_tidy(struct owners *owners, u64 complete_to);
