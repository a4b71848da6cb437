/* Memory, descriptors and threads that keep rising. A single step is a warm-up, or a pool that fills. */
#include "findings/rules.h"
#include "tables/owner_totals.h"

#define QUARTERS 4
#define SHORTEST_SPAN (2 * NS_PER_S)
/* A program that has just started is expected to grow: for this long after its imports, and by so much more.
 */
#define START_UP NS_PER_S
#define WARM_UP_BYTES (16U << 20)
/* Between two readings of a process that lives. */
#define LONGEST_GAP (3 * NS_PER_S / 2)
#define LEAST_BYTES (4U << 20)
#define LEAST_PERCENT 2
#define FEWEST_DESCRIPTORS 20
#define FEWEST_THREADS 8

struct climb {
	u64 from, to;
	u64 time;
	u32 thread;
	u64 ended;
};

/* A level that swings can rise by chance, the more so the fewer points each quarter has. */
static u64 chance_rise(const level_points *points, u64 began)
{
	u64 highest = 0;
	u64 deepest_fall = 0;
	u64 count = 0;

	vec_for(point, points) {
		if (point->time < began)
			continue;
		highest = MAX(highest, point->bytes);
		deepest_fall = MAX(deepest_fall, highest - point->bytes);
		count++;
	}
	return deepest_fall / MAX(count / QUARTERS, 1);
}

/* The lowest level of each quarter must lie well above that of the last. Returns zeroes otherwise. */
static struct climb climb_of(const level_points *points, u64 began, u64 ended, u64 least)
{
	u64 lows[QUARTERS];
	size_t next = 0;
	u64 level = points->len ? points->items->bytes : 0;
	u64 first = 0;

	for (size_t i = 0; i < QUARTERS; i++) {
		u64 start = began + (ended - began) / QUARTERS * i;

		for (; next < points->len && points->items[next].time <= start; next++)
			level = points->items[next].bytes;
		first = i ? first : level;
		lows[i] = level;
		for (; next < points->len && points->items[next].time < start + (ended - began) / QUARTERS;
		     next++)
			lows[i] = MIN(lows[i], level = points->items[next].bytes);
	}

	u64 last = points->len ? vec_last(points).bytes : 0;

	for (size_t i = 1; i < QUARTERS; i++)
		if (lows[i] < lows[i - 1] + MAX((last - MIN(first, last)) / 12, 1))
			return (struct climb){0};
	return last >= first + least + chance_rise(points, began) && last > lows[QUARTERS - 1]
	               ? (struct climb){first, last, ended - began, 0, ended}
	               : (struct climb){0};
}

static void keep_steeper(struct climb *steepest, struct climb climb, u32 thread)
{
	climb.thread = thread;
	*steepest = climb.to - climb.from > steepest->to - steepest->from ? climb : *steepest;
}

static void find_growth(struct inquiry *q, const char *kind, struct climb climb, const char *what,
                        bool is_bytes)
{
	if (!climb.time)
		return;

	u32 pid = profile_process_of(q->profile, climb.thread)->pid;
	const char *process =
	        say_text(q, owner_process_name(q->profile, &(struct owner_total){.thread = climb.thread}));
	bool lives = q->profile->info.ending != ENDING_TARGET &&
	             climb.ended + LONGEST_GAP > dataset_start(q->dataset) + dataset_duration(q->dataset);

	vec_for(ending, &q->sequence->clues.endings)
		lives &= profile_process_of(q->profile, ending->thread)->pid != pid;
	inquiry_find(q, (struct found){kind, RANK_GROWTH, .pid = pid, .is_live = lives},
	             lives ? say(q, "heap -p %u -d 30", pid) : "--table memory",
	             "The %s of %s (pid %u) rose steadily, from %s to %s in %s.", what, process, pid,
	             is_bytes ? say_text(q, bytes_text(climb.from)) : say(q, "%" PRIu64, climb.from),
	             is_bytes ? say_text(q, bytes_text(climb.to)) : say(q, "%" PRIu64, climb.to),
	             say_time(q, climb.time));
}

void rule_growth(struct inquiry *q)
{
	struct climb memory = {0};
	struct climb descriptors = {0};
	struct climb threads = {0};

	vec_for(series, &q->dataset->levels.series) {
		const struct profile_process *process = profile_process_of(q->profile, series->thread);
		bool is_young = process->started >= dataset_start(q->dataset);
		struct choice importing = {IN_IMPORT, .pid = process->pid, .despite = IS_EXPLAINED};
		u64 began = MAX(series->start.time, is_young ? process->started + START_UP : 0);
		u64 ended = series->end.time;
		u64 excused = series->side_ends[GAUGE_FILES].bytes;

		if (!inquiry_has(q, series->thread) || ended < began + SHORTEST_SPAN)
			continue;
		began += inquiry_tally(q, importing).time;
		if (ended < began + SHORTEST_SPAN)
			continue;
		/* The kernel can take the pages of files back. */
		excused -= MIN(series->side_starts[GAUGE_FILES].bytes, excused);
		excused += is_young ? WARM_UP_BYTES : 0;
		keep_steeper(&memory,
		             climb_of(&series->points, began, ended,
		                      excused + MAX(LEAST_BYTES, series->start.bytes * LEAST_PERCENT / 100)),
		             series->thread);
		keep_steeper(&descriptors,
		             climb_of(&series->sides[GAUGE_DESCRIPTORS], began, ended, FEWEST_DESCRIPTORS),
		             series->thread);
		keep_steeper(&threads, climb_of(&series->sides[GAUGE_THREADS], began, ended, FEWEST_THREADS),
		             series->thread);
	}
	find_growth(q, FINDING_DESCRIPTORS, descriptors, "open descriptors", false);
	find_growth(q, FINDING_THREADS, threads, "threads", false);
	/* Each thread has a stack. */
	if (!threads.time)
		find_growth(q, FINDING_MEMORY, memory, "memory", true);
}
