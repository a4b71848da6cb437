/* The BPF programs and their maps. */
#pragma once

#include "base/error.h"
#include "bpf/contract.h"
#include "sampler/options.h"

struct programs;

typedef VEC(struct thread_snapshot) snapshot_vec;
typedef VEC(struct thread_times) times_vec;

struct programs_limits {
	u32 tracked;
	u32 configs;
	u32 threads; /* 0 unless context switches are followed. */
	u32 ring_bytes;
};

/* Loads the programs and attaches all but the timer's. Nothing is sampled before programs_run(). */
int programs_open(struct programs **programs, const struct sampler_options *options,
                  struct programs_limits limits, struct error *error);
/* Accepts NULL. */
void programs_close(struct programs *programs);

/* Samples from that time on; 0 stops. */
void programs_run(struct programs *programs, u64 since);
/* Changes whenever a thread has left a CPU without its stack being walked. */
u64 programs_skipped_walks(const struct programs *programs);
int programs_timer_program(const struct programs *programs);
int programs_tables(const struct programs *programs);
/* Becomes readable when BPF wants us to look. */
int programs_ring(const struct programs *programs);
/* Moves the ring's records to `records`, each as a u64 size and the bytes, padded to 8. */
void programs_drain(struct programs *programs, byte_vec *records);
struct counters programs_counters(const struct programs *programs);

/* These return false if the map is full. An entry that BPF has made is left as it is. */
bool programs_track(struct programs *programs, u32 pid, bool awaits_exec);
bool programs_configure(struct programs *programs, u32 pid, const struct process_config *config);
/* Unless the entry is for a fork or exec after the time. */
void programs_untrack(struct programs *programs, u32 pid, u64 time);
void programs_unconfigure(struct programs *programs, u32 pid);
/* 0 if there are too many. */
u16 programs_layout_id(struct programs *programs, const struct py_layout *layout);

/* Replaces the vector's contents. The first call after the start begins to follow each thread. */
int programs_list_threads(struct programs *programs, snapshot_vec *threads);
void programs_thread_times(struct programs *programs, times_vec *threads);
