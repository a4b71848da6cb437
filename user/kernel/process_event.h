/* What the kernel tells us of processes, as they come, go and map code. */
#pragma once

#include "process/procfs.h"

enum process_event_type {
	PROCESS_FORK,
	PROCESS_EXEC,
	PROCESS_RENAME,
	PROCESS_MMAP,
	PROCESS_THREAD_EXIT,
};

struct process_event {
	u64 time; /* CLOCK_MONOTONIC. */
	enum process_event_type type;
	u32 pid; /* In our namespace. */
	u32 parent;
	char *name; /* The comm, or the region's path. */
	struct code_region region;
	u32 tid; /* Of a thread that has ended. */
};
