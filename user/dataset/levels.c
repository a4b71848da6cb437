#include "dataset/levels.h"

#define MOST_POINTS 2048

void levels_free(struct levels *levels)
{
	vec_for(series, &levels->series) {
		vec_free(&series->points);
		for (size_t i = 0; i < SIDE_GAUGE_COUNT; i++)
			vec_free(&series->sides[i]);
	}
	vec_free(&levels->series);
	hashmap_free(&levels->positions);
}

static struct level_series *series_of(struct levels *levels, const struct profile *profile, u32 thread)
{
	const struct profile_process *process =
	        &profile->processes.items[profile->threads.items[thread].process];

	if (!levels->positions.key_size)
		levels->positions = HASHMAP(u64[2], u32);

	u32 *position = hashmap_put(&levels->positions, (u64[]){process->pid, process->started});

	if (!*position) {
		vec_push(&levels->series, (struct level_series){0});
		*position = (u32)levels->series.len;
	}
	levels->series.items[*position - 1].thread = thread;
	return &levels->series.items[*position - 1];
}

/* Points are merged by time and not by number, so that old ones do not get ever coarser than new ones. */
static void thin_out(level_points *points)
{
	u64 first = points->items->time;
	u64 width = (vec_last(points).time - first) / (MOST_POINTS / 2) + 1;
	size_t kept = 1;

	for (size_t i = 1; i < points->len; i++) {
		struct level_point point = points->items[i];
		struct level_point *last = &points->items[kept - 1];

		if (kept == 1 || (point.time - first) / width != (last->time - first) / width)
			points->items[kept++] = point;
		else if (point.bytes > last->bytes)
			*last = point;
	}
	points->len = kept;
}

static void add_point(level_points *points, struct level_point point)
{
	vec_insert(points, vec_count_up_to(points, time, point.time), point);
	if (points->len > MOST_POINTS)
		thin_out(points);
}

void levels_add(struct levels *levels, const struct profile *profile, const struct sample *sample, u64 from)
{
	struct level_point point = {MAX(sample->time, from), sample->weight, !sample->is_measured};
	bool is_early = sample->time < from;

	if (is_early && !sample->is_measured)
		return;

	struct level_series *series = series_of(levels, profile, sample->thread);

	if (is_early && series->end.time > from)
		return;
	if (is_early) {
		series->points.len = 0;
		series->start = series->peak = (struct level_point){0};
	}
	if (sample->is_measured && (!series->start.time || point.time < series->start.time))
		series->start = point;
	if (sample->is_measured && point.time >= series->end.time)
		series->end = point;
	if (point.bytes > series->peak.bytes)
		series->peak = point;
	add_point(&series->points, point);
}

static int by_peak(const void *left, const void *right)
{
	const struct level_series *a = left;
	const struct level_series *b = right;

	return a->peak.bytes != b->peak.bytes ? COMPARE(b->peak.bytes, a->peak.bytes)
	                                      : COMPARE(a->thread, b->thread);
}

void levels_rank(struct levels *levels)
{
	vec_sort(&levels->series, by_peak);
	hashmap_free(&levels->positions);
}

u64 levels_climb_start(const struct level_series *series)
{
	u64 lowest = series->peak.bytes;
	u64 began = 0;

	vec_for(point, &series->points)
		lowest = point->time < series->peak.time ? MIN(lowest, point->bytes) : lowest;
	vec_for(point, &series->points)
		if (point->time < series->peak.time &&
		    point->bytes <= lowest + (series->peak.bytes - lowest) / 10)
			began = point->time;
	return began;
}

u64 levels_climb_end(const struct level_series *series)
{
	size_t next = vec_count_up_to(&series->points, time, series->peak.time);

	if (!series->peak.is_guessed)
		return series->peak.time;
	return next < series->points.len ? series->points.items[next].time : UINT64_MAX;
}

void levels_add_side(struct levels *levels, const struct profile *profile, const struct sample *sample,
                     u64 from)
{
	static const char *const names[] = SIDE_GAUGES;
	const struct profile_process *process =
	        &profile->processes.items[profile->threads.items[sample->thread].process];
	const u32 *position =
	        levels->series.len ? hashmap_find(&levels->positions, (u64[]){process->pid, process->started})
	                           : NULL;
	struct level_point point = {MAX(sample->time, from), sample->weight, false};

	for (size_t i = 0; position && i < SIDE_GAUGE_COUNT; i++) {
		struct level_series *series = &levels->series.items[*position - 1];

		if (strcmp(profile->streams.items[sample->stream].name, names[i]) != 0)
			continue;
		if (!series->side_starts[i].time || sample->time <= from)
			series->side_starts[i] = point;
		series->side_ends[i] = point;
		series->sides[i].len = sample->time <= from ? 0 : series->sides[i].len;
		add_point(&series->sides[i], point);
	}
}
