#include "sampler/supplies.h"

#include <stdio.h>

#include "base/clock.h"

#define INTERVAL (2 * NS_PER_S)
/* With very many processes, readings are rarer, so that they take one part in so many of a core. */
#define PARTS 2000
/* A process may be moved, or its quota changed. */
#define QUOTA_LASTS (20 * NS_PER_S)

struct supply {
	struct cpu_quota quota;
	struct throttling last;
	u64 found_at;
	bool is_met; /* In this reading. */
};

void supplies_free(struct supplies *s)
{
	hashmap_for(struct supply, supply, &s->processes)
		cpu_quota_free(&supply->quota);
	hashmap_free(&s->processes);
	vec_free(&s->cpus);
}

static void emit(struct supplies *s, const struct target *target, u64 now, enum supply_gauge gauge, u64 value)
{
	static const char *const names[] = SUPPLY_GAUGES;
	struct profile *profile = s->owners->profile;
	struct profile_stream stream = {.unit = UNIT_COUNT, .shape = SHAPE_GAUGE};

	snprintf(stream.name, sizeof(stream.name), "%s", names[gauge]);
	if (value)
		s->visit(s->context,
		         &(struct sample){.time = now + profile->info.clock_offset,
		                          .weight = value,
		                          .thread = owners_thread(s->owners, target, target->pid, now),
		                          .stream = profile_add_stream(profile, stream),
		                          .is_measured = true});
}

static void read_quota(struct supplies *s, const struct target *target, struct supply *supply, u64 now)
{
	struct throttling read = cpu_quota_read(&supply->quota);

	if (read.periods > supply->last.periods && read.throttled >= supply->last.throttled) {
		emit(s, target, now, SUPPLY_PERIODS, read.periods - supply->last.periods);
		emit(s, target, now, SUPPLY_THROTTLED, read.throttled - supply->last.throttled);
		emit(s, target, now, SUPPLY_QUOTA, supply->quota.millicores);
	}
	if (!target->died && (!supply->found_at || now > supply->found_at + QUOTA_LASTS)) {
		cpu_quota_find(&supply->quota, target->pid);
		supply->found_at = now;
		read = cpu_quota_read(&supply->quota);
	}
	supply->last = read;
}

/* `own` is the milliseconds that we took. They count as idle, since no other program is to blame for them. */
static void read_cpus(struct supplies *s, const struct target *target, const cpu_times_vec *cpus, u64 now,
                      u64 own)
{
	struct cpu_times before = cpu_times_of(&s->cpus, target->pid);
	struct cpu_times after = cpu_times_of(cpus, target->pid);

	if (!before.busy || s->cpus.len != cpus->len)
		return;

	u64 busy = after.busy - MIN(before.busy, after.busy);
	u64 all = busy + after.idle - MIN(before.idle, after.idle);

	/* We may have run on any CPU, and the process may be confined to a few. */
	own = MIN(own * all / MAX(cpus->len * (now - s->read_at) / NS_PER_MS, MAX(all, 1)), busy);
	emit(s, target, now, SUPPLY_BUSY, busy - own);
	emit(s, target, now, SUPPLY_IDLE, all - busy + own);
}

static void forget_unmet(struct supplies *s)
{
	VEC(u64) gone = {0};

	hashmap_for(struct supply, supply, &s->processes) {
		if (!supply->is_met) {
			cpu_quota_free(&supply->quota);
			vec_push(&gone, *(const u64 *)hashmap_key(&s->processes, supply));
		}
		supply->is_met = false;
	}
	vec_for(serial, &gone)
		hashmap_remove(&s->processes, serial);
	vec_free(&gone);
}

void supplies_read(struct supplies *s, struct tracker *tracker, u64 now, bool is_last)
{
	if (!s->owners || (!is_last && now < s->next_reading))
		return;

	u64 began = clock_read(CLOCK_THREAD_CPUTIME_ID);
	u64 own_time = clock_read(CLOCK_PROCESS_CPUTIME_ID);
	cpu_times_vec cpus = {0};

	if (!s->processes.key_size)
		s->processes = HASHMAP(u64, struct supply);
	/* Only the timed modes see who waits for a CPU. */
	if (profile_mode(s->owners->profile)->is_timed)
		cpu_times_read(&cpus);
	tracker_for(target, tracker) {
		if (!target->is_python || target->verdict != TARGET_WANTED)
			continue;

		struct supply *supply = hashmap_put(&s->processes, &target->serial);

		supply->is_met = true;
		read_quota(s, target, supply, now);
		if (!target->died)
			read_cpus(s, target, &cpus, now, (own_time - s->own_time) / NS_PER_MS);
	}
	vec_free(&s->cpus);
	s->cpus = cpus;
	s->own_time = own_time;
	s->read_at = now;

	u64 cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - began;

	/* A command that has just been started is soon a Python process. */
	s->next_reading =
	        now + (s->processes.len ? MAX(INTERVAL, MIN(cost * PARTS, QUOTA_LASTS)) : INTERVAL / 8);
	forget_unmet(s);
}
