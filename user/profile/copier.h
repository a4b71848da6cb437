/* Copies entries from one profile's tables to another's. Set `from` and `to`, and zero the rest.
 * `from` may be cleared meanwhile, as a running sampler's is. */
#pragma once

#include "profile/profile.h"

struct copier {
	const struct profile *from;
	struct profile *to;
	/* The copy of each id, or 0. A caller may fill in `frames` beforehand, to replace frames on the way.
	 */
	id_vec frames;
	id_vec stacks;
	id_vec pending;
	u32 epoch; /* Of `from`, when the copies above were made. */
};

void copier_free(struct copier *copier);

/* Each takes an id of `from` and returns one of `to`. */
u32 copier_string(struct copier *copier, u32 id);
u32 copier_frame(struct copier *copier, u32 id);
u32 copier_stack(struct copier *copier, u32 id);
u32 copier_labels(struct copier *copier, u32 id);
u32 copier_thread(struct copier *copier, u32 id);

/* Replaces the ids of the tables. Its stream stays as it is. */
void copier_sample(struct copier *copier, struct sample *sample);
