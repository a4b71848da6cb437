/*
 * Where a thread was between two readings of askers.h, for calls to a pool that are too brief for those. BPF
 * sends the thread's Python frames whenever it leaves the CPU, which it does in every call. The switches are
 * numbered, so one that BPF had no time or room for leaves a gap, and never stretches the call before it.
 */
#pragma once

#include "stacks/suspended.h"

/* From one switch to the next. */
struct trail_step {
	u64 first;
	u64 last; /* As far as is known. */
	u64 number;
	u32 asker; /* A stack, or 0. */
};

struct trail {
	u64 tstate;
	u64 asked_at; /* The last reading that found the thread in a call to a pool. */
	u32 asker;    /* By the last reading. */
	u32 tid;
	int fd;       /* -1 if it cannot be followed. */
	u64 switches; /* At the last reading. */
	VEC(struct trail_step) steps;
};

typedef VEC(struct trail) trail_vec;

void trails_free(trail_vec *trails);
struct trail *trails_find(trail_vec *trails, u64 tstate);
/* For a thread of the process that the reader has open. `program` is the timer's. */
struct trail *trails_add(trail_vec *trails, struct suspended *reader, u64 tstate, int program);

/* Call it once each trail's `asker` is up to date. Forgets threads that have ended, and all before `oldest`.
 */
void trails_note_reading(trail_vec *trails, u32 pid, u64 now, u64 oldest);
void trail_note_switch(struct trail *trail, u64 time, u64 number, u32 asker);

#define TRAIL_LATER UINT32_MAX
#define TRAIL_GAP (UINT32_MAX - 1)

/* One of those two, a stack, or 0: then the thread was in no call, or was not followed yet. */
u32 trail_asker_at(const struct trail *trail, u64 time);
