/*
 * The sampler, as the subcommands see it: open, start, step until done, stop, close. Samples reach the
 * visitor from within step and stop, not quite in order of time, with ids of sampler_profile().
 */
#pragma once

#include "profile/profile.h"
#include "sampler/options.h"

struct sampler;

/*
 * Checks the targets and the host, loads BPF and finds the processes. The options must outlive the
 * sampler. The caller closes *sampler also after a failure. Signals should be blocked first: this
 * starts a thread.
 */
int sampler_open(struct sampler **sampler, const struct sampler_options *options, sample_fn *visit,
                 void *context, struct error *error);
/* Accepts NULL. */
void sampler_close(struct sampler *sampler);

/* Its info is complete once the sampler has started. Its counters are at most a second old. */
struct profile *sampler_profile(struct sampler *sampler);
/* Empties the profile's tables. The sampler also does that by itself, between samples, when they grow large.
 */
void sampler_clear_profile(struct sampler *sampler);

int sampler_start(struct sampler *sampler, struct error *error);
/* Makes sampler_step() return when the descriptor is readable. */
void sampler_watch(struct sampler *sampler, int fd);
/* Waits for work, but not beyond the deadline, and does it. Returns the time. Both are Unix time. */
u64 sampler_step(struct sampler *sampler, u64 deadline);
/* Stops sampling and passes on all that is left. Returns when sampling stopped. */
u64 sampler_stop(struct sampler *sampler);

/* Whether every process named by PID, or the launched one, has ended. Never true without such a process. */
bool sampler_targets_ended(const struct sampler *sampler);
/* How many processes are being sampled, such as the descendants of those. */
size_t sampler_count_living(const struct sampler *sampler);
bool sampler_saw_python(const struct sampler *sampler);
/* A sentence if no process in view passes the selection, or NULL. The caller frees it. */
char *sampler_why_none_selected(const struct sampler *sampler);

/* For inventory.h, after stop. */
struct tasks *sampler_tasks(struct sampler *sampler);
