/* What the sampler works out about its host before it starts. */
#pragma once

#include "kernel/programs.h"
#include "sampler/options.h"

/* Fails if we may not, or should not, load BPF here. */
int setup_check_host(const struct sampler_options *options, struct error *error);
/* The sizes of the maps, and the settings but for those that say whom to sample. */
struct programs_options setup_programs(const struct sampler_options *options);
/* How far our time namespace is ahead of the kernel's monotonic clock, which BPF and perf use. */
s64 setup_clock_lead(void);

/* A short look could not see a stall. */
static inline bool setup_follows_polls(const struct sampler_options *options)
{
	return options->mode == MODE_WALL && !options->every_switch;
}
