#include "sampler/gauges.h"

#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "process/procfs.h"

/* A level is passed on once it has moved by one part in so many. */
#define LEAST_CHANGE 200
/* After a move by one part in so many, levels are read more often for a while. */
#define BRISK_CHANGE 25
#define BRISK_FOR NS_PER_S
#define MOST_LISTED_DESCRIPTORS 1024
#define BRISK_INTERVAL (100 * NS_PER_MS)

struct level {
	u64 sent; /* Bytes. */
	u64 highest;
	u64 read_at;
	u64 sides[SIDE_GAUGE_COUNT]; /* As last sent. */
	u32 epoch;                   /* Of the profile, plus one: a new capture starts with every level. */
	bool is_sent;                /* As of read_at. */
};

void gauges_start(struct gauges *gauges, struct owners *owners, bool host_wide, sample_fn *visit,
                  void *context)
{
	*gauges = (struct gauges){owners,
	                          visit,
	                          context,
	                          HASHMAP(u64, struct level),
	                          {.parts = host_wide ? 5000 : 200},
	                          .interval = (host_wide ? 800 : 400) * NS_PER_MS,
	                          .may_be_brisk = !host_wide};
}

void gauges_free(struct gauges *gauges)
{
	hashmap_free(&gauges->levels);
}

static void emit(struct gauges *g, const struct target *target, u64 time, u64 bytes, bool is_measured)
{
	struct profile *profile = g->owners->profile;
	struct profile_stream stream = {.unit = UNIT_BYTES, .shape = SHAPE_GAUGE, .name = STREAM_RSS};

	g->visit(g->context, &(struct sample){.time = time + profile->info.clock_offset,
	                                      .weight = bytes,
	                                      .thread = owners_thread(g->owners, target, target->pid, time),
	                                      .stream = profile_add_stream(profile, stream),
	                                      .is_measured = is_measured});
}

static bool differ(u64 a, u64 b)
{
	return MAX(a, b) - MIN(a, b) > a / LEAST_CHANGE;
}

static void emit_sides(struct gauges *g, const struct target *target, struct level *level, const u64 *sides,
                       u64 now, bool all)
{
	static const char *const names[] = SIDE_GAUGES;
	struct profile *profile = g->owners->profile;

	for (size_t i = 0; i < SIDE_GAUGE_COUNT; i++) {
		struct profile_stream stream = {.unit = i == GAUGE_FILES ? UNIT_BYTES : UNIT_COUNT,
		                                .shape = SHAPE_GAUGE};

		if (!sides[i] || !(all || differ(level->sides[i], sides[i])))
			continue;
		snprintf(stream.name, sizeof(stream.name), "%s", names[i]);
		level->sides[i] = sides[i];
		g->visit(g->context,
		         &(struct sample){.time = now + profile->info.clock_offset,
		                          .weight = sides[i],
		                          .thread = owners_thread(g->owners, target, target->pid, now),
		                          .stream = profile_add_stream(profile, stream),
		                          .is_measured = true});
	}
}

/* Returns the CPU time that /proc took. What the visitor does with a level must not make readings rarer. */
static u64 read_level(struct gauges *g, const struct target *target, struct level *level, u64 now, bool all)
{
	u64 began = clock_read(CLOCK_THREAD_CPUTIME_ID);
	SCOPED(mem_release) char *path = mem_format("/proc/%u/status", target->pid);
	SCOPED(mem_release) char *status = file_read(path, 1 << 20, NULL);
	u64 sides[] = {proc_bytes_after(status, "\nRssFile:") + proc_bytes_after(status, "\nRssShmem:"),
	               proc_count_descriptors(target->pid, MOST_LISTED_DESCRIPTORS),
	               proc_number_after(status, "\nThreads:")};
	u64 cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
	u64 resident = proc_bytes_after(status, "\nVmRSS:");
	u64 highest = proc_bytes_after(status, "\nVmHWM:");
	u32 epoch = g->owners->profile->epoch + 1;

	if (!resident)
		return cost;

	/* What it reached before the recording is not ours to show. */
	bool has_peaked =
	        highest > level->highest && (level->read_at || target->born) && differ(resident, highest);
	bool is_due = all || has_peaked || level->epoch != epoch || differ(level->sent, resident);

	if (g->may_be_brisk &&
	    MAX(resident, level->sent) - MIN(resident, level->sent) > resident / BRISK_CHANGE)
		g->brisk_until = now + BRISK_FOR;
	/* So that a climb does not seem to have begun where the last one ended. */
	if (is_due && level->epoch == epoch && !level->is_sent)
		emit(g, target, level->read_at, level->sent, true);
	if (has_peaked)
		emit(g, target, (MAX(level->read_at, target->born) + now) / 2, highest, false);
	if (is_due)
		emit(g, target, now, resident, true);
	emit_sides(g, target, level, sides, now, all || level->epoch != epoch);
	level->sent = is_due ? resident : level->sent;
	level->highest = highest;
	level->read_at = now;
	level->epoch = epoch;
	level->is_sent = is_due;
	return cost;
}

void gauges_read(struct gauges *g, struct tracker *tracker, u64 now, bool all)
{
	if (!g->interval || (!all && now < g->next_reading))
		return;

	u64 cost = 0;
	SCOPED(hashmap_free) struct hashmap old = g->levels;

	g->levels = HASHMAP(u64, struct level);
	tracker_for(target, tracker) {
		if (target->verdict != TARGET_WANTED)
			continue;

		const struct level *known = hashmap_find(&old, &target->serial);
		struct level *level = hashmap_put(&g->levels, &target->serial);

		*level = known ? *known : *level;
		if (!target->died)
			cost += read_level(g, target, level, now, all);
	}
	budget_spend(&g->budget, now, now + cost);
	g->next_reading =
	        MAX(now + (now < g->brisk_until ? BRISK_INTERVAL : g->interval), budget_free_at(&g->budget));
}

u64 gauges_due(const struct gauges *g)
{
	return g->next_reading < g->brisk_until ? g->next_reading : UINT64_MAX;
}

void gauges_take_peak(struct gauges *g, const struct target *target, const struct peak_event *event)
{
	if (!g->interval)
		return;

	struct level *level = hashmap_put(&g->levels, &target->serial);
	u64 bytes = event->pages * (u64)sysconf(_SC_PAGESIZE);

	/* Or a steady level would seem to end where it began. */
	if (level->read_at && !level->is_sent)
		emit(g, target, level->read_at, level->sent, true);
	level->is_sent = true;
	if (bytes > level->highest && differ(level->highest, bytes))
		emit(g, target, (MAX(level->read_at, target->born) + event->time) / 2, bytes, false);
	level->highest = MAX(level->highest, bytes);
}

void gauges_take_ending(struct gauges *g, struct target *target, const struct ending_event *event)
{
	if (!g->interval || target->has_ending || !target->is_python)
		return;

	struct profile *profile = g->owners->profile;
	struct profile_stream stream = {.unit = UNIT_COUNT, .shape = SHAPE_GAUGE, .name = STREAM_ENDING};

	target->has_ending = true;
	g->visit(g->context,
	         &(struct sample){.time = event->time + profile->info.clock_offset,
	                          .weight = event->signal + (event->lacked_memory ? ENDED_FOR_MEMORY : 0),
	                          .thread = owners_thread(g->owners, target, target->pid, event->time),
	                          .stream = profile_add_stream(profile, stream),
	                          .is_measured = true});
}
