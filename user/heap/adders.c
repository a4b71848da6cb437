#include "heap/adders.h"

#include "base/signals.h"
#include "known/origin_path.h"
#include "sampler/sampler.h"

#define MOST_WATCHED 4
#define THREAD_STARTS "task:task_newtask"

struct watch {
	struct adders *adders;
	struct heap_reader *reader;
	struct sampler *sampler;
	u32 places[MOST_WATCHED + 1]; /* By stream. */
};

static const struct profile_frame *line_to_blame(const struct profile *profile, u32 stack)
{
	u32 innermost = profile_python_part(profile, stack);

	for (stack = innermost; stack;
	     stack = profile_python_part(profile, profile->stacks.items[stack].caller))
		if (origin_of_path(profile_string(profile, profile_leaf(profile, stack)->file)) ==
		    ORIGIN_MINE)
			break;
	return innermost ? profile_leaf(profile, stack ? stack : innermost) : NULL;
}

static void take_sample(void *context, const struct sample *sample)
{
	struct watch *watch = context;
	const struct profile *from = sampler_profile(watch->sampler);
	struct profile *to = &watch->reader->profile;
	const struct profile_frame *line = line_to_blame(from, sample->stack);

	if (!line || sample->stream >= COUNT(watch->places) || !watch->places[sample->stream])
		return;

	struct adder adder = {
	        watch->places[sample->stream],
	        profile_add_frame(to,
	                          (struct profile_frame){
	                                  .kind = FRAME_PYTHON,
	                                  .name = profile_add_string(to, profile_string(from, line->name)),
	                                  .file = profile_add_string(to, profile_string(from, line->file)),
	                                  .line = line->line}),
	        sample->weight};

	vec_for(known, &watch->adders->lines) {
		if (known->place == adder.place && known->frame == adder.frame) {
			known->count += adder.count;
			return;
		}
	}
	vec_push(&watch->adders->lines, adder);
}

static int busiest_first(const void *a, const void *b)
{
	return COMPARE(((const struct adder *)b)->count, ((const struct adder *)a)->count);
}

void adders_watch(struct adders *adders, struct heap_reader *reader, const struct holders *holders, u64 until,
                  u64 least, int stop)
{
	struct watch watch = {adders, reader, NULL, {0}};
	struct sampler_options options = {
	        .selection = {.pids = {&reader->target->pid, 1, 0}, .no_children = true},
	        .mode = MODE_CPU,
	        .hz = 99,
	        .python_version = reader->modules.options.forced_version,
	        .python_only = true};
	struct event_list *events = &options.events;

	if (*adders->failure.text)
		return;
	vec_for(row, &holders->rows) {
		if (!row->grows || !row->length_address || !row->place || events->len == MOST_WATCHED)
			continue;
		watch.places[events->len] = row->place;
		event_list_add_growth(events, row->length_address);
	}
	if (holders->grows[FOOTPRINT_THREADS]) {
		watch.places[events->len] = PLACE_OF_THREADS;
		event_list_add(events, THREAD_STARTS, &adders->failure);
	}
	if (events->len && !sampler_open(&watch.sampler, &options, take_sample, &watch, &adders->failure) &&
	    !sampler_start(watch.sampler, &adders->failure)) {
		*adders->failure.text = '\0';
		sampler_watch(watch.sampler, stop);
		until = MAX(until, sampler_profile(watch.sampler)->info.started + least);
		while (sampler_step(watch.sampler, until) < until && !signals_pending() &&
		       !sampler_targets_ended(watch.sampler))
			continue;
		sampler_stop(watch.sampler);
	}
	sampler_close(watch.sampler);
	vec_sort(&adders->lines, busiest_first);
}

void adders_add_tasks(struct adders *adders, const struct places *places, const struct holders *holders)
{
	vec_for(row, &holders->rows) {
		const struct place *root = &places->all.items[places->all.items[row->place].root];
		bool is_watched = false;

		vec_for(line, &adders->lines)
			is_watched |= line->place == row->place;
		if (row->grows && root->kind == PLACE_TASK && !is_watched && row->growth_items > 0)
			vec_push(&adders->lines,
			         (struct adder){row->place, root->label, (u64)row->growth_items});
	}
}
