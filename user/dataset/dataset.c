#include "dataset/dataset.h"

#include "base/text.h"
#include "profile/copier.h"

/* The key is the part of a total before its sums. */
#define TOTAL_IDS ((struct hashmap){.key_size = offsetof(struct total, count), .value_size = sizeof(u32)})

void dataset_init(struct dataset *dataset, const struct filter *filter, bool keeps_samples)
{
	*dataset = (struct dataset){
	        .keeps_samples = keeps_samples,
	        .awaited.ids = TOTAL_IDS,
	        .held.ids = TOTAL_IDS,
	        .total_ids = TOTAL_IDS,
	};
	if (filter)
		dataset->filter = *filter;
	dataset->lens.awaiting = dataset->filter.awaiting;
	profile_init(&dataset->profile);
}

void dataset_free(struct dataset *dataset)
{
	profile_free(&dataset->profile);
	vec_free(&dataset->totals);
	vec_free(&dataset->samples);
	vec_free(&dataset->spans);
	hashmap_free(&dataset->total_ids);
	hashmap_free(&dataset->awaited.ids);
	vec_free(&dataset->awaited.totals);
	hashmap_free(&dataset->held.ids);
	vec_free(&dataset->held.totals);
	time_bins_free(&dataset->bins);
	levels_free(&dataset->levels);
	requests_free(&dataset->requests);
}

static bool thread_matches(const struct profile *profile, const struct profile_thread *thread,
                           const char *wanted)
{
	u64 tid;

	return (text_to_uint(wanted, 1, UINT32_MAX, &tid) && tid == thread->tid) ||
	       strcmp(wanted, profile_string(profile, thread->python_name)) == 0 ||
	       strcmp(wanted, profile_string(profile, thread->comm)) == 0;
}

static bool passes(const struct filter *filter, const struct profile *profile, const struct sample *sample)
{
	const struct profile_thread *thread = &profile->threads.items[sample->thread];
	const struct profile_process *process = &profile->processes.items[thread->process];
	bool pid_matches = !filter->pids.len;

	vec_for(pid, &filter->pids)
		pid_matches |= *pid == process->pid;
	return pid_matches && (!filter->gil_only || sample->holds_gil) &&
	       (!filter->thread || thread_matches(profile, thread, filter->thread)) &&
	       (!filter->container ||
	        text_starts_with(profile_string(profile, process->container), filter->container));
}

static u64 range_end(const struct dataset *dataset)
{
	const struct filter *filter = &dataset->filter;
	u64 to = filter->to ? dataset->profile.info.started + filter->to : UINT64_MAX;

	return filter->until ? MIN(to, filter->until) : to;
}

static bool is_span(const struct dataset *dataset, const struct sample *sample)
{
	return dataset_measure(dataset) == &measure_time &&
	       dataset->profile.streams.items[sample->stream].unit == UNIT_TIME &&
	       !stream_is_awaits(&dataset->profile.streams.items[sample->stream]);
}

/* A timed sample is a span, so only its part within the range counts. */
static bool clip(const struct dataset *dataset, struct sample *sample)
{
	u64 from = dataset->filter.from ? dataset_start(dataset) : dataset->filter.since;
	u64 to = range_end(dataset);

	if (!is_span(dataset, sample) || !sample->weight)
		return sample->time >= from && sample->time < to;

	u64 begin = MAX(sample->time - MIN(sample->weight, sample->time), from);

	sample->time = MIN(sample->time, to);
	sample->weight = sample->time - begin;
	return sample->time > begin;
}

/* Returns its position. */
static u32 add_up(total_vec *totals, struct hashmap *ids, struct total total)
{
	u32 *id = hashmap_put(ids, &total);

	if (*id) {
		totals->items[*id - 1].count += total.count;
		totals->items[*id - 1].weight += total.weight;
		totals->items[*id - 1].waits += total.waits;
	} else {
		vec_push(totals, total);
		*id = (u32)totals->len;
	}
	return *id - 1;
}

void dataset_add_total(struct dataset *dataset, struct total total)
{
	add_up(&dataset->totals, &dataset->total_ids, total);
	dataset->count += total.count;
	dataset->weight += total.weight;
}

void dataset_merge(struct dataset *dataset, const struct dataset *other)
{
	struct profile_info *info = &dataset->profile.info;
	SCOPED(copier_free) struct copier copier = {.from = &other->profile, .to = &dataset->profile};

	if (!info->period)
		*info = other->profile.info;
	info->started = MIN(info->started, other->profile.info.started);
	info->ended = MAX(info->ended, other->profile.info.ended);
	dataset->filtered_out += other->filtered_out;
	vec_for(counter, &other->profile.counters)
		counters_add_named(&dataset->profile.counters, counter->name, counter->value);
	vec_for(total, &other->totals) {
		struct total copy = *total;

		copy.thread = copier_thread(&copier, total->thread);
		copy.stack = copier_stack(&copier, total->stack);
		copy.related = copier_stack(&copier, total->related);
		copy.labels = copier_labels(&copier, total->labels);
		dataset_add_total(dataset, copy);
	}
	vec_for(request, &other->requests.all) {
		struct request copy = *request;

		copy.thread = copier_thread(&copier, request->thread);
		copy.frame = request->frame ? copier_frame(&copier, request->frame) : 0;
		copy.labels = copier_labels(&copier, request->labels);
		vec_push(&dataset->requests.all, copy);
	}
}

u32 dataset_position(const struct dataset *dataset, struct total total)
{
	return *(u32 *)hashmap_find(&dataset->total_ids, &total) - 1;
}

/* Memory is a process's, so filters of threads do not apply to it. */
static void add_level(struct dataset *dataset, const struct sample *sample)
{
	struct filter of_process = {dataset->filter.pids, .container = dataset->filter.container};
	bool is_rss = stream_is(&dataset->profile.streams.items[sample->stream], STREAM_RSS);

	if (sample->time < range_end(dataset) && passes(&of_process, &dataset->profile, sample))
		(is_rss ? levels_add : levels_add_side)(&dataset->levels, &dataset->profile, sample,
		                                        dataset_start(dataset));
}

static void show_watcher(struct dataset *dataset, struct sample sample)
{
	if (dataset->watcher.see && passes(&dataset->filter, &dataset->profile, &sample) &&
	    clip(dataset, &sample))
		dataset->watcher.see(dataset->watcher.context, dataset, &sample);
}

static void show_gauge(struct dataset *dataset, const struct sample *sample)
{
	struct filter of_process = {dataset->filter.pids, .container = dataset->filter.container};
	struct sample shown = *sample;

	if (dataset->watcher.see && passes(&of_process, &dataset->profile, sample) && clip(dataset, &shown))
		dataset->watcher.see(dataset->watcher.context, dataset, sample);
}

static void add_to_bins(struct dataset *dataset, const struct sample *sample)
{
	struct time_cell cell = {dataset_position(dataset, total_of(sample)),
	                         .value = dataset_measure(dataset)->is_weight ? sample->weight : 1,
	                         .waits = sample->waits};

	time_bins_start(&dataset->bins, dataset_start(dataset), dataset->profile.info.period);
	time_bins_add(&dataset->bins, cell, sample->time, is_span(dataset, sample));
}

static void add_part(struct dataset *dataset, const struct request *request, u32 total, bool is_awaited,
                     u64 weight)
{
	if (request && !*dataset->lens.shown.name)
		vec_push(&dataset->requests.parts,
		         (struct request_part){(u32)(request - dataset->requests.all.items), total,
		                               is_awaited, weight});
}

static void add_aside(struct dataset *dataset, struct side_totals *side, struct sample sample,
                      const struct request *request)
{
	if (mode_has(profile_mode(&dataset->profile), sample.state) &&
	    passes(&dataset->filter, &dataset->profile, &sample) && clip(dataset, &sample))
		add_part(dataset, request, add_up(&side->totals, &side->ids, total_of(&sample)), true,
		         sample.weight);
}

static void add_with_stack(struct dataset *dataset, const struct sample *whole, const struct request *request)
{
	struct sample sample = *whole;
	bool is_awaits = stream_is_awaits(&dataset->profile.streams.items[sample.stream]);

	if (request)
		sample.labels =
		        requests_label(&dataset->profile, request, sample.labels, dataset->request_detail);
	if (dataset->lens.awaiting == AWAITING_APART && is_awaits)
		add_aside(dataset, &dataset->awaited, sample, request);
	if (!lens_apply(&dataset->lens, &dataset->profile, &sample)) {
		dataset->in_other_modes++;
		return;
	}
	if (*dataset->lens.shown.name)
		dataset->profile.info.shown = dataset->lens.shown;
	if (!passes(&dataset->filter, &dataset->profile, &sample) || !clip(dataset, &sample)) {
		dataset->filtered_out++;
		return;
	}
	dataset_add_total(dataset, total_of(&sample));
	if (request)
		add_part(dataset, request, dataset_position(dataset, total_of(&sample)), false,
		         sample.weight);
	dataset->drawn += (double)sample.weight;
	dataset->drawn_squares += (double)sample.weight * (double)sample.weight;
	if (dataset->keeps_samples)
		vec_push(&dataset->samples, sample);
	if (dataset->keeps_bins)
		add_to_bins(dataset, &sample);
	sample.related = whole->role == ROLE_GIL_HOLDER ? whole->related : sample.related;
	sample.labels = whole->labels;
	if (dataset->watcher.see && !dataset_measure(dataset)->is_event)
		dataset->watcher.see(dataset->watcher.context, dataset, &sample);
}

static void add_in_turn(struct dataset *dataset, struct sample sample)
{
	const struct profile_stream *stream = &dataset->profile.streams.items[sample.stream];
	const struct request *request = requests_find(&dataset->requests, &dataset->profile, &sample);
	/* A borrowed name serves for counting, and says nothing of whose stacks these are. */
	bool is_guess = request && request->kind == REQUEST_GUESSED;

	if ((request_filter_is_set(&dataset->filter.requests) && !(request && request->is_wanted)) ||
	    (is_guess && dataset->filter.requests.endpoint)) {
		dataset->filtered_out++;
	} else if (stream_is_stretches(stream)) {
		if (dataset->profile.info.mode == MODE_WALL)
			show_watcher(dataset, sample);
	} else if (stream_is_holders(stream)) {
		if (dataset->lens.awaiting != AWAITING_ONLY && !*dataset->lens.shown.name)
			add_aside(dataset, &dataset->held, sample, NULL);
	} else {
		if (stream_is(stream, STREAM_TOUCHES) || stream_is(stream, STREAM_EXCEPTIONS) ||
		    stream_is(stream, STREAM_FATAL))
			show_watcher(dataset, sample);
		add_with_stack(dataset, &sample, is_guess ? NULL : request);
	}
}

static void release_samples(struct dataset *dataset, bool at_end)
{
	for (const struct sample *sample; (sample = requests_release(&dataset->requests, &dataset->profile,
	                                                             &dataset->filter.requests, at_end));)
		add_in_turn(dataset, *sample);
}

/* A request counts in the range that holds its end. */
static bool is_in_view(const struct dataset *dataset, const struct sample *sample)
{
	struct filter filter = dataset->filter;

	filter.gil_only = false;
	return sample->time >= (filter.from ? dataset_start(dataset) : filter.since) &&
	       sample->time <= range_end(dataset) && passes(&filter, &dataset->profile, sample);
}

void dataset_add(void *context, const struct sample *sample)
{
	struct dataset *dataset = context;
	struct requests *requests = &dataset->requests;
	const struct profile *profile = &dataset->profile;
	const struct profile_stream *stream = &profile->streams.items[sample->stream];

	if (stream_is(stream, STREAM_REQUESTS)) {
		struct request *request = requests_add(requests, profile, sample, &dataset->filter.requests);

		if (request)
			request->counts = request->is_wanted && is_in_view(dataset, sample);
	} else if (stream_is(stream, STREAM_TRIPS)) {
		const struct request *request = requests_find(requests, profile, sample);

		if (request)
			vec_push(&requests->trips,
			         (struct request_trips){(u32)(request - requests->all.items),
			                                profile_label(profile, sample->labels, LABEL_PEER),
			                                sample->weight});
	} else if (stream->shape == SHAPE_GAUGE) {
		add_level(dataset, sample);
		if (stream->unit == UNIT_COUNT)
			show_gauge(dataset, sample);
		if (stream_is(stream, STREAM_BACKLOG) && is_in_view(dataset, sample))
			requests->backlog = MAX(requests->backlog, sample->weight);
	} else if (!requests_hold(requests, sample)) {
		add_in_turn(dataset, *sample);
	}
	release_samples(dataset, false);
}

void dataset_finish(struct dataset *dataset)
{
	release_samples(dataset, true);
	vec_free(&dataset->requests.held);
	dataset->requests.released = 0;
}

void dataset_add_timeless(struct dataset *dataset, struct total total)
{
	if (!passes(&dataset->filter, &dataset->profile, &(struct sample){.thread = total.thread})) {
		dataset->filtered_out += total.count;
		return;
	}
	dataset_add_total(dataset, total);
	if (!dataset->keeps_bins)
		return;
	time_bins_start(&dataset->bins, 0, dataset->profile.info.period);
	time_bins_add(
	        &dataset->bins,
	        (struct time_cell){dataset_position(dataset, total),
	                           .value = dataset_measure(dataset)->is_weight ? total.weight : total.count},
	        0, false);
}

u64 dataset_stacks(const struct dataset *dataset)
{
	u64 counted = counters_get(&dataset->profile.counters, COUNTER_STACKS);

	/* In a timed mode one stack makes several samples, but exports of format 1 have always counted those.
	 */
	return counted && dataset->profile.info.format != 1
	               ? counted
	               : dataset->count + dataset->filtered_out + dataset->in_other_modes;
}

const struct measure *dataset_measure(const struct dataset *dataset)
{
	const struct profile_stream *event = &dataset->profile.info.shown;

	if (dataset->measure)
		return dataset->measure;
	if (*event->name)
		return event->unit == UNIT_BYTES ? &measure_bytes : &measure_events;
	return profile_mode(&dataset->profile)->is_timed ? &measure_time : &measure_ticks;
}

double dataset_quantum(const struct dataset *dataset)
{
	/* A heap is counted and not sampled, but some small objects always come and go. */
	if (profile_shows_heap(&dataset->profile))
		return 1024;
	if (!dataset_measure(dataset)->is_event)
		return (double)dataset->profile.info.period;
	return dataset->drawn > 0 ? dataset->drawn_squares / dataset->drawn : 1;
}

u64 dataset_start(const struct dataset *dataset)
{
	return MAX(dataset->profile.info.started + dataset->filter.from, dataset->filter.since);
}

u64 dataset_duration(const struct dataset *dataset)
{
	u64 end = MIN(dataset->profile.info.ended, range_end(dataset));

	return end > dataset_start(dataset) ? end - dataset_start(dataset) : 1;
}

u64 dataset_covered(const struct dataset *dataset)
{
	u64 at = dataset_start(dataset);
	u64 end = at + dataset_duration(dataset);
	u64 covered = 0;

	vec_for(span, &dataset->spans) {
		u64 from = MAX(at, span->started);

		at = MAX(from, MIN(span->ended, end));
		covered += at - from;
	}
	return covered ? covered : dataset_duration(dataset);
}
