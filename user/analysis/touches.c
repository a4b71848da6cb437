#include "analysis/touches.h"

#include "analysis/reading.h"

void touches_init(struct touches *touches, struct dataset *dataset)
{
	*touches = (struct touches){dataset, .ids = HASHMAP(struct touch_place, u32)};
}

void touches_free(struct touches *touches)
{
	hashmap_free(&touches->ids);
	vec_free(&touches->places);
	time_bins_free(&touches->bins);
	vec_free(&touches->rows);
}

static u32 pid_of(const struct profile *profile, u32 thread)
{
	return profile->processes.items[profile->threads.items[thread].process].pid;
}

void touches_add(struct touches *touches, const struct sample *sample)
{
	const struct profile *profile = &touches->dataset->profile;
	u32 stack = sample->role == ROLE_POOL_CALLER && !touches->dataset->lens.keeps_pools_apart
	                    ? sample->related
	                    : sample->stack;
	struct touch_place place = {pid_of(profile, sample->thread), profile_python_part(profile, stack)};
	u32 *id = hashmap_put(&touches->ids, &place);

	if (!*id) {
		vec_push(&touches->places, place);
		*id = (u32)touches->places.len;
	}
	time_bins_start(&touches->bins, dataset_start(touches->dataset), 0);
	time_bins_add_point(&touches->bins, *id - 1, sample->time, sample->weight);
}

static int by_climb(const void *left, const void *right)
{
	const struct touch_row *a = left;
	const struct touch_row *b = right;

	if (a->in_climb != b->in_climb)
		return COMPARE(b->in_climb, a->in_climb);
	return a->bytes != b->bytes ? COMPARE(b->bytes, a->bytes) : COMPARE(a->line, b->line);
}

void touches_finish(struct touches *touches, const struct view_options *options)
{
	const struct dataset *dataset = touches->dataset;
	const struct profile *profile = &dataset->profile;
	const struct level_series *highest = dataset->levels.series.len ? dataset->levels.series.items : NULL;
	u64 climb = highest ? levels_climb_start(highest) : 0;
	SCOPED(hashmap_free) struct hashmap lines = HASHMAP(u32[3], struct touch_row);

	hashmap_for(struct time_cell, cell, &touches->bins.cells) {
		struct touch_place place = touches->places.items[cell->total];
		u64 began = touches->bins.origin + (u64)(s64)cell->bin * touches->bins.width;

		if (!reading_in_focus(profile, options, place.stack))
			continue;

		u32 id = reading_charged_frame(profile, place.stack);
		const struct profile_frame *frame = &profile->frames.items[id];
		struct touch_row *row = hashmap_put(&lines, (u32[]){frame->name, frame->file, frame->line});

		row->line = id;
		row->bytes += cell->value;
		if (highest && place.pid == pid_of(profile, highest->thread) &&
		    began + touches->bins.width > climb && began <= levels_climb_end(highest))
			row->in_climb += cell->value;
	}
	hashmap_for(struct touch_row, row, &lines)
		vec_push(&touches->rows, *row);
	vec_sort(&touches->rows, by_climb);
}
