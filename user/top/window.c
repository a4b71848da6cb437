#include "top/window.h"

static void slice_free(struct window_slice *slice)
{
	copier_free(&slice->copier);
	dataset_free(&slice->dataset);
	free(slice);
}

void window_free(struct window *window)
{
	vec_for(slice, &window->slices)
		slice_free(*slice);
	vec_free(&window->slices);
	vec_free(&window->counted);
}

static struct window_slice *slice_at(struct window *window, u64 second)
{
	for (size_t i = window->slices.len; i--;)
		if (window->slices.items[i]->second == second)
			return window->slices.items[i];

	struct window_slice *slice = NEW(struct window_slice);
	struct profile_info *info = &slice->dataset.profile.info;

	dataset_init(&slice->dataset, NULL, false);
	*info = window->source->info;
	lens_choose(&window->lens, window->source);
	info->shown = window->lens.shown;
	info->mode = *info->shown.name ? MODE_CPU : info->mode;
	info->started += second * NS_PER_S;
	info->ended = info->started + NS_PER_S;
	slice->second = second;
	slice->copier = (struct copier){.from = window->source, .to = &slice->dataset.profile};
	vec_push(&window->slices, slice);
	return slice;
}

static void add_part(struct window *window, u64 second, struct sample sample, u64 weight)
{
	struct window_slice *slice = slice_at(window, second);

	copier_sample(&slice->copier, &sample);
	sample.weight = weight;
	dataset_add_total(&slice->dataset, total_of(&sample));
}

/* A request belongs to the second in which it has ended. */
static void add_request(struct window *window, u64 second, struct sample sample)
{
	struct window_slice *slice = slice_at(window, second);

	copier_sample(&slice->copier, &sample);
	requests_add(&slice->dataset.requests, &slice->dataset.profile, &sample, &(struct request_filter){0});
}

void window_add(struct window *window, const struct sample *recorded)
{
	struct sample sample = *recorded;
	u64 end = sample.time - MIN(sample.time, window->source->info.started);

	if (stream_is(&window->source->streams.items[sample.stream], STREAM_REQUESTS) && sample.waits &&
	    end / NS_PER_S >= window->first)
		add_request(window, end / NS_PER_S, sample);
	if (!lens_apply(&window->lens, window->source, &sample))
		return;
	if (!profile_mode(window->source)->is_timed || *window->lens.shown.name ||
	    window->lens.awaiting == AWAITING_ONLY) {
		if (end / NS_PER_S >= window->first)
			add_part(window, end / NS_PER_S, sample, sample.weight);
		return;
	}
	for (u64 at = MAX(end - MIN(end, sample.weight), window->first * NS_PER_S); at < end;) {
		u64 part = MIN(end - at, NS_PER_S - at % NS_PER_S);

		add_part(window, at / NS_PER_S, sample, part);
		at += part;
	}
}

/* Counters have no times, so their growth goes to the latest second. */
static void read_counters(struct window *window, struct profile *latest)
{
	for (size_t i = 0; i < window->source->counters.len; i++) {
		const struct counter *counter = &window->source->counters.items[i];

		vec_cover(&window->counted, i);
		counters_add_named(&latest->counters, counter->name,
		                   counter->value - window->counted.items[i]);
		window->counted.items[i] = counter->value;
	}
}

void window_gather(struct window *window, u64 first, u64 end, struct dataset *dataset)
{
	size_t kept = 0;

	window->first = first;
	vec_for(slice, &window->slices) {
		if ((*slice)->second < first)
			slice_free(*slice);
		else
			window->slices.items[kept++] = *slice;
	}
	window->slices.len = kept;
	read_counters(window, &slice_at(window, end - 1)->dataset.profile);
	for (u64 second = first; second < end; second++)
		dataset_merge(dataset, &slice_at(window, second)->dataset);
}
