/* The profile's entry for a sample's thread and process. */
#pragma once

#include "base/hashmap.h"
#include "targets/tracker.h"

struct owners {
	struct profile *profile;
	struct hashmap cgroups; /* From id to path, for processes that are gone before we can ask. */
};

void owners_init(struct owners *owners, struct profile *profile);
/* Accepts a zeroed struct. */
void owners_free(struct owners *owners);

/* Reads the thread's Python name if that is due. Call it as soon as the sample arrives: threads end. */
void owners_notice(struct owners *owners, struct target *target, const struct sample_event *sample);
u32 owners_thread(struct owners *owners, struct target *target, u32 tid);
