#include "sampler/gauges.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "process/procfs.h"

/* A level is passed on once it has moved by one part in so many. */
#define LEAST_CHANGE 200
/* After a move by one part in so many, levels are read more often for a while. */
#define BRISK_CHANGE 25
#define BRISK_FOR NS_PER_S
#define BRISK_INTERVAL (100 * NS_PER_MS)

struct level {
	u64 sent; /* Bytes. */
	u64 highest;
	u64 read_at;
	u32 epoch;    /* Of the profile, plus one: a new capture starts with every level. */
	bool is_sent; /* As of read_at. */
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

static u64 bytes_after(const char *status, const char *key)
{
	const char *line = status ? strstr(status, key) : NULL;

	return line ? strtoull(line + strlen(key), NULL, 10) << 10 : 0;
}

static bool differ(u64 a, u64 b)
{
	return MAX(a, b) - MIN(a, b) > a / LEAST_CHANGE;
}

static void read_level(struct gauges *g, const struct target *target, struct level *level, u64 now, bool all)
{
	SCOPED(mem_release) char *path = mem_format("/proc/%u/status", target->pid);
	SCOPED(mem_release) char *status = file_read(path, 1 << 20, NULL);
	u64 resident = bytes_after(status, "\nVmRSS:");
	u64 highest = bytes_after(status, "\nVmHWM:");
	u32 epoch = g->owners->profile->epoch + 1;

	if (!resident)
		return;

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
	*level = (struct level){is_due ? resident : level->sent, highest, now, epoch, is_due};
}

void gauges_read(struct gauges *g, struct tracker *tracker, u64 now, bool all)
{
	if (!g->interval || (!all && now < g->next_reading))
		return;

	u64 began = clock_read(CLOCK_THREAD_CPUTIME_ID);
	SCOPED(hashmap_free) struct hashmap old = g->levels;

	g->levels = HASHMAP(u64, struct level);
	tracker_for(target, tracker) {
		if (target->verdict != TARGET_WANTED)
			continue;

		const struct level *known = hashmap_find(&old, &target->serial);
		struct level *level = hashmap_put(&g->levels, &target->serial);

		*level = known ? *known : *level;
		if (!target->died)
			read_level(g, target, level, now, all);
	}
	budget_spend(&g->budget, now, now + clock_read(CLOCK_THREAD_CPUTIME_ID) - began);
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

	if (bytes > level->highest && differ(level->highest, bytes))
		emit(g, target, (MAX(level->read_at, target->born) + event->time) / 2, bytes, false);
	level->highest = MAX(level->highest, bytes);
}
