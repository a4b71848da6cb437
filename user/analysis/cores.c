#include "analysis/cores.h"

#include "analysis/reading.h"

void cores_init(struct cores *cores, struct dataset *dataset)
{
	*cores = (struct cores){dataset, .places = HASHMAP(u32[2], struct cores_row)};
}

void cores_free(struct cores *cores)
{
	hashmap_free(&cores->places);
	vec_free(&cores->rows);
}

/* A worker that calls a native pool is itself working for someone. */
static u32 first_caller(const struct profile *profile, u32 stack)
{
	for (u32 at = stack; at; at = profile->stacks.items[at].caller)
		if (profile_leaf(profile, at)->marker == MARKER_POOL)
			stack = profile->stacks.items[at].caller;
	return stack;
}

void cores_add(struct cores *cores, const struct sample *sample)
{
	const struct profile *profile = &cores->dataset->profile;
	u64 period = profile->streams.items[sample->stream].period;
	bool in_pool = sample->role == ROLE_POOL_CALLER && !cores->dataset->lens.keeps_pools_apart;

	if (!period || sample->state != STATE_RUNNING)
		return;

	u32 place = in_pool ? first_caller(profile, sample->related)
	                    : profile_python_part(profile, sample->stack);
	struct cores_row *row =
	        hashmap_put(&cores->places, (u32[]){profile->threads.items[sample->thread].process, place});

	row->time += period;
	row->in_pools += in_pool ? period : 0;
	/* The timers' ticks come one or two periods apart, since some are passed over. */
	u64 gap = sample->time - MIN(row->covered_to, sample->time);

	row->elapsed += gap <= period * 5 / 2 ? gap : period;
	row->covered_to = MAX(row->covered_to, sample->time);
}

static int by_time(const void *left, const void *right)
{
	const struct cores_row *a = left;
	const struct cores_row *b = right;

	return a->time != b->time ? COMPARE(b->time, a->time) : COMPARE(a->line, b->line);
}

void cores_finish(struct cores *cores, const struct view_options *options)
{
	const struct profile *profile = &cores->dataset->profile;
	SCOPED(hashmap_free) struct hashmap lines = HASHMAP(u32[3], struct cores_row);

	hashmap_for(struct cores_row, place, &cores->places) {
		u32 stack = ((const u32 *)hashmap_key(&cores->places, place))[1];
		u32 id = reading_charged_frame(profile, stack);
		const struct profile_frame *frame = &profile->frames.items[id];

		if (!id || !reading_in_focus(profile, options, stack))
			continue;

		struct cores_row *row = hashmap_put(&lines, (u32[]){frame->name, frame->file, frame->line});

		row->line = id;
		row->time += place->time;
		row->in_pools += place->in_pools;
		row->elapsed += place->elapsed;
	}
	hashmap_for(struct cores_row, row, &lines)
		if (row->in_pools)
			vec_push(&cores->rows, *row);
	vec_sort(&cores->rows, by_time);
}
