#include "analysis/dataset.h"

#include "base/text.h"
#include "profile/copier.h"

void dataset_init(struct dataset *dataset, const struct filter *filter, bool keeps_samples)
{
	*dataset = (struct dataset){
	        .keeps_samples = keeps_samples,
	        .awaited = HASHMAP(u32, u64),
	        /* The key is the part of a total before its sums. */
	        .total_ids = {.key_size = offsetof(struct total, count), .value_size = sizeof(u32)},
	};
	if (filter)
		dataset->filter = *filter;
	dataset->lens.awaiting = dataset->filter.awaiting;
	profile_init(&dataset->profile);
}

void dataset_free(struct dataset *dataset)
{
	profile_free(&dataset->profile);
	lens_free(&dataset->lens);
	vec_free(&dataset->totals);
	vec_free(&dataset->samples);
	vec_free(&dataset->roles);
	vec_free(&dataset->spans);
	hashmap_free(&dataset->total_ids);
	hashmap_free(&dataset->awaited);
	time_bins_free(&dataset->bins);
	levels_free(&dataset->levels);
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
	return dataset_is_timed(dataset) &&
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

void dataset_add_total(struct dataset *dataset, struct total total)
{
	u32 *id = hashmap_put(&dataset->total_ids, &total);

	if (*id) {
		dataset->totals.items[*id - 1].count += total.count;
		dataset->totals.items[*id - 1].weight += total.weight;
		dataset->totals.items[*id - 1].waits += total.waits;
	} else {
		vec_push(&dataset->totals, total);
		*id = (u32)dataset->totals.len;
	}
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
		copy.labels = copier_labels(&copier, total->labels);
		dataset_add_total(dataset, copy);
	}
}

static u32 position_of(const struct dataset *dataset, struct total total)
{
	return *(u32 *)hashmap_find(&dataset->total_ids, &total) - 1;
}

void dataset_replace_stacks(struct dataset *dataset, const id_vec *stacks)
{
	size_t count = dataset->totals.len;
	id_vec positions = {0};

	/* The totals are added again in place: there can only be fewer. */
	hashmap_free(&dataset->total_ids);
	dataset->totals.len = dataset->count = dataset->weight = 0;
	for (size_t i = 0; i < count; i++) {
		struct total total = dataset->totals.items[i];

		total.stack = stacks->items[total.stack];
		dataset_add_total(dataset, total);
		vec_push(&positions, position_of(dataset, total));
	}
	time_bins_renumber(&dataset->bins, &positions);
	vec_free(&positions);
	vec_for(sample, &dataset->samples)
		sample->stack = stacks->items[sample->stack];
}

void dataset_drop(struct dataset *dataset, const byte_vec *dropped)
{
	id_vec positions = {0};
	size_t kept = 0;

	vec_for(sample, &dataset->samples)
		if (!dropped->items[position_of(dataset, total_of(sample))])
			dataset->samples.items[kept++] = *sample;
	dataset->samples.len = kept;
	hashmap_free(&dataset->total_ids);
	dataset->totals.len = dataset->count = dataset->weight = 0;
	for (size_t i = 0; i < dropped->len; i++) {
		vec_push(&positions, dropped->items[i] ? TIME_BINS_DROPPED : (u32)dataset->totals.len);
		if (!dropped->items[i])
			dataset_add_total(dataset, dataset->totals.items[i]);
	}
	time_bins_renumber(&dataset->bins, &positions);
	vec_free(&positions);
}

/* Memory is a process's, so filters of threads do not apply to it. */
static void add_level(struct dataset *dataset, const struct sample *sample)
{
	struct filter of_process = {dataset->filter.pids, .container = dataset->filter.container};

	if (sample->time < range_end(dataset) && passes(&of_process, &dataset->profile, sample))
		levels_add(&dataset->levels, &dataset->profile, sample, dataset_start(dataset));
}

static void show_watcher(struct dataset *dataset, struct sample sample)
{
	if (dataset->watcher && passes(&dataset->filter, &dataset->profile, &sample) &&
	    clip(dataset, &sample))
		dataset->watcher(dataset->watcher_context, &sample);
}

void dataset_add(void *context, const struct sample *whole)
{
	struct dataset *dataset = context;
	struct sample sample = *whole;
	const struct profile_stream *stream = &dataset->profile.streams.items[sample.stream];

	if (stream->shape == SHAPE_GAUGE) {
		if (strcmp(stream->name, STREAM_RSS) == 0)
			add_level(dataset, &sample);
		return;
	}
	if (stream_is_stretches(stream)) {
		if (dataset->profile.info.mode == MODE_WALL)
			show_watcher(dataset, sample);
		return;
	}
	if (stream->unit == UNIT_BYTES && strcmp(stream->name, STREAM_TOUCHES) == 0)
		show_watcher(dataset, sample);
	if (dataset->lens.awaiting == AWAITING_APART &&
	    stream_is_awaits(&dataset->profile.streams.items[sample.stream]) &&
	    mode_has(profile_mode(&dataset->profile), sample.state) &&
	    passes(&dataset->filter, &dataset->profile, &sample) && clip(dataset, &sample))
		*(u64 *)hashmap_put(&dataset->awaited, &sample.stack) += sample.weight;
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
	dataset->drawn += (double)sample.weight;
	dataset->drawn_squares += (double)sample.weight * (double)sample.weight;
	if (dataset->keeps_samples)
		vec_push(&dataset->samples, sample);
	if (dataset->watcher && !dataset_counts(dataset)) {
		struct sample own = sample;

		own.stack = whole->stack;
		dataset->watcher(dataset->watcher_context, &own);
	}
	if (dataset->keeps_bins) {
		time_bins_start(&dataset->bins, dataset_start(dataset), dataset->profile.info.period);
		if (dataset_is_weighed(dataset) && !is_span(dataset, &sample))
			time_bins_add_point(&dataset->bins, position_of(dataset, total_of(&sample)),
			                    sample.time, sample.weight);
		else
			time_bins_add(&dataset->bins, position_of(dataset, total_of(&sample)), &sample,
			              dataset_is_timed(dataset));
	}
}

void dataset_add_timeless(struct dataset *dataset, struct total total)
{
	if (!passes(&dataset->filter, &dataset->profile, &(struct sample){.thread = total.thread})) {
		dataset->filtered_out += total.count;
		return;
	}
	dataset_add_total(dataset, total);
	if (dataset->keeps_bins) {
		time_bins_start(&dataset->bins, 0, dataset->profile.info.period);
		time_bins_add_at_origin(&dataset->bins, position_of(dataset, total),
		                        dataset_value(dataset, &total));
	}
}

u64 dataset_stacks(const struct dataset *dataset)
{
	u64 counted = counters_get(&dataset->profile.counters, COUNTER_STACKS);

	/* In a timed mode one stack makes several samples, but exports of format 1 have always counted those.
	 */
	return counted && dataset->profile.info.format != 1
	               ? counted
	               : dataset->count + dataset->filtered_out + dataset->in_other_modes +
	                         dataset->idle.count;
}

bool dataset_has_several_processes(const struct dataset *dataset)
{
	const struct profile *profile = &dataset->profile;
	u32 first = 0;

	vec_for(total, &dataset->totals) {
		u32 pid = profile->processes.items[profile->threads.items[total->thread].process].pid;

		if (first && pid != first)
			return true;
		first = pid;
	}
	return false;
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
