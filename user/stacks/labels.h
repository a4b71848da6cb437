/* The profile's entry for a sample's thread and process. */
#pragma once

#include "base/hashmap.h"
#include "targets/tracker.h"

struct labels {
	struct profile *profile;
	struct hashmap cgroups; /* From id to path, for processes that are gone before we can ask. */
};

void labels_init(struct labels *labels, struct profile *profile);
/* Accepts a zeroed struct. */
void labels_free(struct labels *labels);

/* Reads the thread's Python name if that is due. Call it as soon as the sample arrives: threads end. */
void labels_notice(struct labels *labels, struct target *target, const struct sample_event *sample);
u32 labels_thread(struct labels *labels, struct target *target, u32 tid);
