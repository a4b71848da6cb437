/*
 * BPF does not read steady code again in every sample (bpf/python_known.h). Such a frame has its name only
 * between two readings that agree. The one before is why BPF presumed. The one after is BPF's next, or if
 * that is long in coming, our own. Where they differ, or the process has gone, the name is unknown.
 */
#pragma once

#include "stacks/user_walk.h"

enum presumption {
	PRESUMPTION_NONE, /* BPF read every frame's code. */
	PRESUMPTION_HOLDS,
	PRESUMPTION_OPEN,  /* Ask again later. */
	PRESUMPTION_FAILS, /* For some frames. */
};

/* Notes the code that BPF has read for this sample. Call it as the sample arrives. */
void presumed_confirm(struct target *target, const struct sample_event *sample);
/* With `forced`, nothing is left open. */
enum presumption presumed_settle(struct user_walker *walker, struct target *target,
                                 const struct raw_sample *sample, u64 now, bool forced);
/* Whether one entry of a settled sample has its name. */
bool presumed_holds(const struct target *target, const union stack_entry *entry, u64 time);
