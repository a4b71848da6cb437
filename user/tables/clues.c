#include "tables/clues.h"

void clues_init(struct clues *clues)
{
	*clues = (struct clues){.gil_waits = HASHMAP(struct gil_pair, u64),
	                        .raises = HASHMAP(struct raise_key, u64),
	                        .supplies = HASHMAP(u32, struct process_supply)};
}

void clues_free(struct clues *clues)
{
	hashmap_free(&clues->gil_waits);
	hashmap_free(&clues->raises);
	hashmap_free(&clues->supplies);
	vec_free(&clues->last_stacks);
	vec_free(&clues->endings);
}

static void add_gauge(struct clues *clues, const struct profile *profile, const struct sample *sample)
{
	static const char *const names[] = SUPPLY_GAUGES;
	const struct profile_stream *stream = &profile->streams.items[sample->stream];

	if (stream_is(stream, STREAM_ENDING))
		vec_push(&clues->endings, (struct process_ending){sample->time, sample->thread,
		                                                  sample->weight % ENDED_FOR_MEMORY,
		                                                  sample->weight & ENDED_FOR_MEMORY});
	for (size_t i = 0; i < SUPPLY_GAUGE_COUNT; i++) {
		if (!stream_is(stream, names[i]))
			continue;

		struct process_supply *supply =
		        hashmap_put(&clues->supplies, &profile_process_of(profile, sample->thread)->pid);

		supply->thread = sample->thread;
		supply->of[i] = sample->weight + (i == SUPPLY_QUOTA ? 0 : supply->of[i]);
	}
}

bool clues_add(struct clues *clues, const struct profile *profile, const struct sample *sample)
{
	const struct profile_stream *stream = &profile->streams.items[sample->stream];

	if (stream->shape == SHAPE_GAUGE)
		add_gauge(clues, profile, sample);
	else if (stream_is(stream, STREAM_FATAL))
		vec_push(&clues->last_stacks,
		         (struct last_stack){sample->time, sample->thread, sample->stack});
	else if (stream_is(stream, STREAM_EXCEPTIONS))
		*(u64 *)hashmap_put(
		        &clues->raises,
		        &(struct raise_key){sample->thread, profile_python_part(profile, sample->stack),
		                            profile_label(profile, sample->labels, LABEL_EXCEPTION)}) +=
		        sample->weight;
	else if (sample->state == STATE_GIL_WAIT)
		*(u64 *)hashmap_put(
		        &clues->gil_waits,
		        &(struct gil_pair){sample->thread, profile_python_part(profile, sample->stack),
		                           profile_python_part(profile, sample->related)}) += sample->weight;
	return stream->unit == UNIT_COUNT;
}
