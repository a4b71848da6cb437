/* What to sample, and how. */
#pragma once

#include "kernel/event_names.h"
#include "kernel/verifier_log.h"
#include "profile/profile.h"
#include "python/tables.h"
#include "requests/options.h"
#include "targets/selection.h"

#define SAMPLER_MAX_HZ 100000
#define SAMPLER_MEMORY_LIMIT (2ULL << 30)

struct sampler_options {
	struct selection selection;
	enum profile_mode mode;
	struct event_list events;
	u32 hz;
	u32 ring_bytes;   /* 0 chooses by the rate and the number of CPUs. */
	u64 memory_limit; /* For tables and names; 0 is SAMPLER_MEMORY_LIMIT. */
	struct py_version python_version;
	verifier_log_vec *verifier_logs; /* Filled as the programs load, unless NULL. */
	struct request_options requests;
	bool has_mode; /* The user has chosen it. */
	bool async;
	bool lists_tasks; /* Afterwards, each by its own name, such as Task-812. Their waiting is not sampled.
	                   */
	bool every_switch; /* For a short look, which can afford to walk them all. */
	bool wakers;
	bool is_read_later; /* A wait's time may be held back until its waker is known. */
	bool explains;      /* It has all that findings need. */
	bool classes;
	bool keeps_source;
	bool follows_memory;
	bool native_lines;
	bool python_only; /* Native and kernel frames will not be shown, so they go without names. */
	bool ignore_kernel_bug;
};

/* With --requests the timer ticks at least this often, since a call or a task is timed to a tick. */
#define GLANCE_HZ 990

static inline u32 sampler_ticks_a_sample(const struct sampler_options *options)
{
	return options->requests.enabled ? (GLANCE_HZ + options->hz - 1) / options->hz : 1;
}

/* Findings need shares and not each request, so the budgets that bind only under load are halved so many
 * times. */
static inline u32 sampler_thrift(const struct sampler_options *options)
{
	return options->explains ? 2 : 0;
}

/* Events take the place of the timer, unless it is among them or the mode asks for time. */
static inline bool sampler_has_time(const struct sampler_options *options)
{
	return !options->events.len || options->events.has_timer || options->mode != MODE_CPU;
}
