#include "export/tracks.h"

void tracks_init(struct tracks *tracks, struct dataset *dataset, struct view_options options)
{
	SCOPED(view_free) struct view view;

	*tracks = (struct tracks){0};
	options.process_roots = options.thread_roots = false;
	view_init(&view, &dataset->profile, options);
	owner_totals_init(&tracks->owners, dataset);
	vec_for(sample, &dataset->samples) {
		u32 position = tracks->owners.positions.items[sample->thread];
		struct sample shown = *sample;

		shown.stack = view_stack(&view, sample->thread, sample->stack);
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
