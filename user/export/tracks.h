/* Each thread's samples in order of time, for the formats that draw a track for each. */
#pragma once

#include "reading/view.h"
#include "tables/owner_totals.h"

typedef VEC(struct sample) track;

struct tracks {
	struct owner_totals owners;
	VEC(track) threads; /* As the owners orders them. The stacks are the shown ones, without roots. */
};

void tracks_init(struct tracks *tracks, const struct reading *reading, struct view_options options);
void tracks_free(struct tracks *tracks);
