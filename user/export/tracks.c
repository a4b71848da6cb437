#include "export/tracks.h"

void tracks_init(struct tracks *tracks, const struct reading *reading, struct view_options options)
{
	SCOPED(view_free) struct view view;

	*tracks = (struct tracks){0};
	options.process_roots = options.thread_roots = false;
	view_init(&view, reading->profile, options);
	owner_totals_init(&tracks->owners, reading);
	vec_for(sample, &reading->dataset->samples) {
		const struct read_total *total = reading_total_of(reading, sample);
		u32 position = tracks->owners.positions.items[sample->thread];
		struct sample shown = *sample;

		if (!total)
			continue;
		shown.stack = view_stacks(&view, STACKS_OF(total));
		vec_cover(&tracks->threads, position);
		vec_push(&tracks->threads.items[position], shown);
	}
}

void tracks_free(struct tracks *tracks)
{
	vec_for(samples, &tracks->threads)
		vec_free(samples);
	vec_free(&tracks->threads);
	owner_totals_free(&tracks->owners);
}
