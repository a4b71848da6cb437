/* Time, in nanoseconds. */
#pragma once

#include <time.h>

#include "base/types.h"

static inline u64 clock_read(clockid_t clock)
{
	struct timespec now = {0};

	clock_gettime(clock, &now);
	return (u64)now.tv_sec * NS_PER_S + (u64)now.tv_nsec;
}

/* The CPU time of all of a process's threads, or 0. A thread that is running may be a tick behind. */
static inline u64 clock_of_process(u32 pid)
{
	clockid_t clock;

	return clock_getcpuclockid((pid_t)pid, &clock) ? 0 : clock_read(clock);
}

static inline struct timespec clock_spec(u64 time)
{
	return (struct timespec){.tv_sec = (time_t)(time / NS_PER_S), .tv_nsec = (long)(time % NS_PER_S)};
}
