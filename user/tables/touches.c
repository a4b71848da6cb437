#include "tables/touches.h"

#include "reading/marks.h"

void touches_init(struct touches *touches)
{
	*touches = (struct touches){.ids = HASHMAP(struct touch_place, u32)};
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

void touches_add(struct touches *touches, const struct dataset *dataset, const struct sample *sample)
{
	const struct profile *profile = &dataset->profile;
	struct touch_place place = {pid_of(profile, sample->thread),
	                            profile_python_part(profile, sample->stack)};
	u32 *id = hashmap_put(&touches->ids, &place);

	if (!*id) {
		vec_push(&touches->places, place);
		*id = (u32)touches->places.len;
	}
	time_bins_start(&touches->bins, dataset_start(dataset), 0);
	time_bins_add(&touches->bins, (struct time_cell){*id - 1, .value = sample->weight}, sample->time,
	              false);
}

static int by_climb(const void *left, const void *right)
{
	const struct touch_row *a = left;
	const struct touch_row *b = right;

	if (a->in_climb != b->in_climb)
		return COMPARE(b->in_climb, a->in_climb);
	return a->bytes != b->bytes ? COMPARE(b->bytes, a->bytes) : COMPARE(a->line, b->line);
}

/* The time in which the process with the highest peak climbed to it. */
struct climb {
	u32 pid;
	u64 from, to;
};

static struct climb highest_climb(const struct dataset *dataset)
{
	const struct level_series *highest = dataset->levels.series.items;

	if (!dataset->levels.series.len)
		return (struct climb){0};
	return (struct climb){pid_of(&dataset->profile, highest->thread), levels_climb_start(highest),
	                      levels_climb_end(highest)};
}

void touches_finish(struct touches *touches, const struct reading *reading)
{
	const struct profile *profile = reading->profile;
	struct climb climb = highest_climb(reading->dataset);
	SCOPED(hashmap_free) struct hashmap lines = HASHMAP(u32, struct touch_row);

	hashmap_for(struct time_cell, cell, &touches->bins.cells) {
		struct touch_place place = touches->places.items[cell->total];
		u64 began = touches->bins.origin + (u64)(s64)cell->bin * touches->bins.width;

		if (!marks_in_focus(profile, &reading->view, place.stack))
			continue;

		u32 line = marks_charged_frame(profile, place.stack);
		struct touch_row *row = hashmap_put(&lines, &(u32){view_line(reading->profile, line)});

		row->line = line;
		row->bytes += cell->value;
		if (place.pid == climb.pid && began + touches->bins.width > climb.from && began <= climb.to)
			row->in_climb += cell->value;
	}
	hashmap_for(struct touch_row, row, &lines)
		vec_push(&touches->rows, *row);
	vec_sort(&touches->rows, by_climb);
}
