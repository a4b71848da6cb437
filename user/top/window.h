/* The last few seconds of a running sampler, kept a second at a time. */
#pragma once

#include "dataset/dataset.h"
#include "profile/copier.h"

struct window_slice {
	u64 second; /* Since the start. */
	struct dataset dataset;
	struct copier copier;
};

struct window {
	struct profile *source;
	struct lens lens;
	VEC(struct window_slice *) slices;
	VEC(u64) counted; /* Each counter's value when it was last read. */
	u64 first;        /* Earlier seconds have been dropped. */
};

/* Set `source` and zero the rest. */
void window_free(struct window *window);

/* Takes a sample with the source's present ids. A span is shared among the seconds that it crosses. */
void window_add(struct window *window, const struct sample *sample);
/* Fills a newly initialised dataset with the seconds from `first` up to `end`, and drops those before. */
void window_gather(struct window *window, u64 first, u64 end, struct dataset *dataset);
