/* Keeps the breakpoints of -e in each process that is sampled, and makes sense of their samples. */
#pragma once

#include "base/text.h"
#include "kernel/breakpoints.h"
#include "profile/profile.h"
#include "targets/tracker.h"

struct traps {
	struct breakpoints breakpoints;
	struct hashmap classes; /* Of exceptions, by their process's serial and their address. */
	text_vec names;
};

/* Accepts a zeroed struct. */
void traps_free(struct traps *traps);

/* Arms the processes that are new. Returns the first failure, and does not try that process again. */
int traps_follow(struct traps *traps, struct tracker *tracker, struct error *error);
/* Gives up those of processes that have ended, and what no sample after the time needs. */
void traps_tidy(struct traps *traps, struct tracker *tracker, u64 time);

/* Reads the name of a sample's exception, while its process lives. */
void traps_meet_sample(struct traps *traps, const struct target *target, struct sample_event *sample);
/* Of any event's sample: its weight, or 0 if that is not known yet. */
u64 traps_weight(struct traps *traps, const struct target *target, const struct sample_event *sample,
                 bool forced);
/* Likewise its stack. An exception's class takes the place of the interpreter's frames, and is a label too.
 */
u32 traps_stack(const struct traps *traps, struct profile *profile, const struct sample_event *sample,
                u32 stack, u32 *labels);
