/* The BPF programs and their maps. */
#pragma once

#include "base/error.h"
#include "bpf/contract.h"
#include "sampler/options.h"

struct kernel;

typedef VEC(struct thread_snapshot) snapshot_vec;
typedef VEC(struct thread_times) times_vec;

struct kernel_limits {
	u32 tracked;
	u32 configs;
	u32 threads; /* 0 unless context switches are followed. */
	u32 ring_bytes;
};

/* Loads the programs and attaches all but the timer's. Nothing is sampled before kernel_run(). */
int kernel_open(struct kernel **kernel, const struct sampler_options *options, struct kernel_limits limits,
                struct error *error);
/* Accepts NULL. */
void kernel_close(struct kernel *kernel);

/* Samples from that time on; 0 stops. */
void kernel_run(struct kernel *kernel, u64 since);
/* Changes whenever a thread has left a CPU without its stack being walked. */
u64 kernel_skipped_walks(const struct kernel *kernel);
int kernel_timer_program(const struct kernel *kernel);
int kernel_tables(const struct kernel *kernel);
/* Becomes readable when BPF wants us to look. */
int kernel_ring(const struct kernel *kernel);
/* Moves the ring's records to `records`, each as a u64 size and the bytes, padded to 8. */
void kernel_drain(struct kernel *kernel, byte_vec *records);
struct counters kernel_counters(const struct kernel *kernel);

/* These return false if the map is full. An entry that BPF has made is left as it is. */
bool kernel_track(struct kernel *kernel, u32 pid, bool awaits_exec);
bool kernel_configure(struct kernel *kernel, u32 pid, const struct process_config *config);
/* Unless the entry is for a fork or exec after the time. */
void kernel_untrack(struct kernel *kernel, u32 pid, u64 time);
void kernel_unconfigure(struct kernel *kernel, u32 pid);
/* 0 if there are too many. */
u16 kernel_layout_id(struct kernel *kernel, const struct py_layout *layout);

/* Replaces the vector's contents. The first call after the start begins to follow each thread. */
int kernel_list_threads(struct kernel *kernel, snapshot_vec *threads);
void kernel_thread_times(struct kernel *kernel, times_vec *threads);
