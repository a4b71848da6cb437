/*
 * Where a process's threads were between two readings of askers.h, for calls to a pool that are too brief for
 * those. BPF sends a thread's Python frames whenever it leaves the CPU, which it does in every call. The
 * switches are numbered, so one that BPF has missed leaves a gap, and does not stretch the call before it.
 */
#pragma once

#include "base/vec.h"

/* It lasts until the next. */
struct trail_step {
	u64 time;
	u64 number; /* Of the switch; 0 if a reading or the thread's end has made the step. */
	u32 tid;
	u32 asker; /* A stack, or 0. */
};

/* Of a thread state that has been in a call. Threads that follow one another often have the same. */
struct trail {
	u64 tstate;
	VEC(struct trail_step) steps;
};

struct followed_thread {
	u32 tid;
	int fd;
};

struct trails {
	VEC(struct followed_thread) roots; /* The threads that these start are followed too. */
	VEC(struct trail) all;
	u64 since; /* The first reading after the start, or 0. */
};

/* A thread that a reading has found in a call. */
struct pool_call {
	u64 tstate;
	u32 asker;
};

typedef VEC(struct pool_call) pool_call_vec;

/* `program` is the timer's. If that fails, there are no roots. */
void trails_start(struct trails *trails, u32 pid, int program);
void trails_free(struct trails *trails);
/* For a thread that will never ask. */
void trails_leave(struct trails *trails, u32 tid);

/* These two come in the order of their times. */
void trails_note_switch(struct trails *trails, u64 tstate, struct trail_step step);
void trails_note_end(struct trails *trails, u32 tid, u64 time);
/* Corrects the threads that have had no switch since the last reading, at `before`. */
void trails_note_reading(struct trails *trails, const pool_call_vec *calls, u64 before, u64 now);
void trails_forget(struct trails *trails, u64 oldest);

#define TRAIL_GAP UINT32_MAX

/* That, a stack, or 0 if the thread was in no call. */
u32 trail_asker_at(const struct trail *trail, u64 time);
