/* One perf event of a kind on each online CPU, each with a buffer for the records that the kernel writes. */
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"
#include "base/vec.h"

struct cpu_event {
	int fd; /* -1 while the CPU is offline. */
	void *buffer;
	u64 time_enabled;
};

/* Set all but `cpus`. */
struct perf_set {
	struct perf_event_attr attr;
	size_t buffer_bytes; /* A power of two, and at least a page. */
	int program;         /* The BPF program to run at each sample, or -1. */
	int epoll;           /* Where to add the descriptors, with these flags; or -1. */
	u32 epoll_flags;
	VEC(struct cpu_event) cpus;
};

typedef void perf_record_fn(void *context, const struct perf_event_header *header, const u8 *body,
                            size_t size);

int perf_set_open(struct perf_set *set, struct error *error);
/* Accepts a zeroed struct. */
void perf_set_close(struct perf_set *set);

/* Empties one CPU's buffer, and returns how many records it had. `visit` may be NULL. */
size_t perf_set_read(struct perf_set *set, struct cpu_event *event, perf_record_fn *visit, void *context);
/* Its context is a counter_vec. */
perf_record_fn perf_set_count_throttling;
/* An event stays off for good once its CPU has been offline, however briefly. This says whether it has stood
 * still. */
bool perf_set_has_stopped(struct cpu_event *event);
/* Returns whether the CPU is online. */
bool perf_set_reopen(struct perf_set *set, size_t cpu);
