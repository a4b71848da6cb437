/* Time, in nanoseconds. */
#pragma once

#include <time.h>

#include "base/types.h"

static inline u64 clock_read(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (u64)now.tv_sec * NS_PER_S + (u64)now.tv_nsec;
}

static inline struct timespec clock_spec(u64 time)
{
	return (struct timespec){.tv_sec = (time_t)(time / NS_PER_S), .tv_nsec = (long)(time % NS_PER_S)};
}
