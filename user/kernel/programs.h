/* The BPF programs and their maps. */
#pragma once

#include "base/error.h"
#include "kernel/process_maps.h"
#include "kernel/verifier_log.h"
#include "profile/counters.h"

struct programs;

typedef VEC(struct thread_snapshot) snapshot_vec;
typedef VEC(struct thread_times) times_vec;

struct programs_options {
	struct settings settings; /* Those that say whom to sample, and how. The rest are filled in. */
	u32 tracked;              /* The sizes of the maps. */
	u32 configs;
	u32 threads;
	u32 ring_bytes;
	bool has_timer;
	bool follows_polls;              /* It slows every system call on the host by some nanoseconds. */
	bool follows_sockets;            /* Likewise. */
	verifier_log_vec *verifier_logs; /* Filled as the programs load, unless NULL. */
};

/* Loads the programs and attaches all but those of the timer and of -e. Nothing is sampled before
 * programs_run(). */
int programs_open(struct programs **programs, const struct programs_options *options, struct error *error);
/* Accepts NULL. */
void programs_close(struct programs *programs);

/* Samples from that time on; 0 stops. */
void programs_run(struct programs *programs, u64 since);
/* Changes whenever a thread has left a CPU without its stack being walked. */
u64 programs_skipped_walks(const struct programs *programs);
/* The share of the timer's ticks to pass over. */
void programs_set_spare_ticks(struct programs *programs, double share);
/* BPF's own arrays, which the caller writes to. */
struct name_place *programs_name_places(struct programs *programs);
struct pool_note *programs_pool_notes(struct programs *programs);
/* When bpf/asker_switch.h last had no time or room for a switch, or 0. */
u64 programs_trail_missed_at(const struct programs *programs);
int programs_timer_program(const struct programs *programs);
int programs_event_program(const struct programs *programs, u32 index);
struct process_maps *programs_process_maps(struct programs *programs);
int programs_tables(const struct programs *programs);
/* Becomes readable when BPF wants us to look. */
int programs_ring(const struct programs *programs);
/*
 * Replaces `records` with the ring's oldest, each as a u64 size and the bytes, padded to 8, and adds their
 * size to `total`. Returns whether the ring may still hold some that it held when `total` was 0.
 */
bool programs_drain(struct programs *programs, byte_vec *records, size_t *total);
/* Adds what BPF has counted since the last call. */
void programs_count(struct programs *programs, counter_vec *counters);

/* Replaces the vector's contents. The first call after the start lists every thread, and begins to follow it.
 * Later ones list those that are off the CPU and lack a whole stack. */
int programs_list_threads(struct programs *programs, snapshot_vec *threads);
/* Answers the question that goes with each thread. */
void programs_describe_files(struct programs *programs, const snapshot_vec *threads,
                             struct file_question *questions);
void programs_thread_times(struct programs *programs, times_vec *threads);

/* When the thread with that snapshot's key left the CPU; 0 if it is on one, or has ended. */
u64 programs_left_at(struct programs *programs, u32 key);

/* Since the programs were loaded. */
struct breakpoint_load {
	u64 hits;
	u64 walk_time;
};

struct breakpoint_load programs_breakpoint_load(const struct programs *programs);
/* For when watchpoints have been off. */
void programs_forget_watched(struct programs *programs);
