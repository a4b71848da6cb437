#include "sampler/askers.h"

#include "base/clock.h"
#include "base/text.h"
#include "known/origin_path.h"
#include "process/procfs.h"
#include "python/pools.h"
#include "sampler/pool_roles.h"
#include "sampler/trails.h"

#define BUDGET ((struct budget){.parts = 50, .burst = 20 * NS_PER_MS})
#define SHORTEST_PAUSE (10 * NS_PER_MS)
/* While no worker has lately had a tick: with a pool, and with other children. */
#define POOLS_PAUSE (100 * NS_PER_MS)
#define LONGEST_PAUSE (2 * NS_PER_S)
#define LATELY NS_PER_S
/* A sample may wait for so long in the backlog, and a DataLoader's workers run so far ahead. */
#define KEEP (10 * NS_PER_S)
/* Between readings that found different askers, a sample this far from both could be either's. */
#define NEAR (SHORTEST_PAUSE / 2)
/* A walk may have met a page that could not be read just then. */
#define WALK_HOLDS (250 * NS_PER_MS)
#define MOST_THREADS 256
/* A worker may be a child of multiprocessing's fork server. */
#define GENERATIONS 2
#define MOST_LINES 256
#define SEVERAL (TRAIL_GAP - 1)
/* It was one of two lines, and the readings cannot tell which. */
#define EITHER (TRAIL_GAP - 2)

/* Readings in a row that found the same. */
struct sighting {
	u64 first;
	u64 last;
	u32 asker; /* A stack, SEVERAL or 0. */
};

/* Who has asked one worker. */
struct timeline {
	VEC(struct sighting) sightings;
	id_vec lines; /* Each asker's stack, without the call. */
	u32 last_line;
	/* A bit for each of the last readings, set if it differed from the one before, or found another line.
	 */
	u8 moves, swaps;
};

/* A worker is known by its PID as the parent sees it. The parent's own threads go by their family. */
#define HELPERS_OF(family) (UINT32_MAX - (family))

struct call {
	u64 tstate;
	u32 asker;
};

struct future_wait {
	u64 token;
	struct call call;
};

/* What one reading of a parent's threads has found. */
struct round {
	struct hashmap askers; /* By worker. */
	VEC(struct future_wait) waits;
	VEC(struct call) calls;
	VEC(struct executor) executors;
};

struct parent {
	u64 serial;
	struct hashmap timelines; /* By worker. */
	trail_vec trails;
	u64 brisk_until; /* Threads that are seen in a call until then get a trail. */
	u64 read_at;
	u64 walked_at; /* The last reading that walked its threads. */
	u64 cpu_time;  /* Just before that, or 0. */
	u64 next_round;
	u64 pause;
	u64 worked_at; /* The last tick of a worker. */
	bool has_pool;
	bool is_listed;
};

void askers_init(struct askers *a, struct tracker *tracker, struct resolver *resolver, int program,
                 bool enabled)
{
	*a = (struct askers){tracker, .parents = HASHMAP(u32, struct parent), .budget = BUDGET,
	                     .program = program, .due = enabled ? 0 : UINT64_MAX};
	if (enabled)
		suspended_init(&a->reader, resolver);
}

static void free_timeline(struct timeline *timeline)
{
	vec_free(&timeline->sightings);
	vec_free(&timeline->lines);
}

static void forget_timelines(struct parent *parent)
{
	trails_free(&parent->trails);
	hashmap_for(struct timeline, timeline, &parent->timelines)
		free_timeline(timeline);
	hashmap_free(&parent->timelines);
	parent->timelines = HASHMAP(u32, struct timeline);
	parent->cpu_time = 0;
}

void askers_free(struct askers *a)
{
	hashmap_for(struct parent, parent, &a->parents)
		forget_timelines(parent);
	hashmap_free(&a->parents);
	vec_free(&a->stack_kinds);
	vec_free(&a->first_reading.links);
	suspended_free(&a->reader);
}

static struct profile *profile_of(struct askers *a)
{
	struct profile *profile = a->reader.resolver->profile;

	if (a->epoch != profile->epoch) {
		a->stack_kinds.len = 0;
		hashmap_for(struct parent, parent, &a->parents)
			forget_timelines(parent);
	}
	a->epoch = profile->epoch;
	return profile;
}

static struct target *parent_of(const struct askers *a, struct target *child, u64 time)
{
	struct proc_status status;

	if (!child->parent)
		child->parent = !child->died && proc_status(child->pid, &status) ? MAX(status.parent, 1) : 1;

	struct target *parent = tracker_find_known(a->tracker, child->parent, time);

	return parent && parent != child && parent->verdict == TARGET_WANTED && parent->is_python ? parent
	                                                                                          : NULL;
}

static void list_parents(struct askers *a, u64 now)
{
	id_vec gone = {0};

	tracker_for(child, a->tracker) {
		struct target *target = child->died || !child->is_python ? NULL : child;

		for (int i = 0; i < GENERATIONS && target && (target = parent_of(a, target, now)); i++) {
			struct parent *parent = hashmap_put(&a->parents, &target->pid);

			if (parent->serial != target->serial) {
				forget_timelines(parent);
				*parent = (struct parent){target->serial, .timelines = parent->timelines};
			}
			/* A new child may be a pool's first worker. */
			if (child->born + LATELY > now || parent->next_round == UINT64_MAX)
				parent->next_round = parent->pause = 0;
			parent->is_listed = true;
		}
	}
	hashmap_for(struct parent, parent, &a->parents) {
		if (!parent->is_listed && (!parent->timelines.len || parent->read_at + KEEP < now)) {
			forget_timelines(parent);
			vec_push(&gone, *(const u32 *)hashmap_key(&a->parents, parent));
		}
		if (!parent->is_listed)
			trails_free(&parent->trails);
		parent->next_round = parent->is_listed ? parent->next_round : UINT64_MAX;
		parent->is_listed = false;
	}
	vec_for(pid, &gone)
		hashmap_remove(&a->parents, pid);
	vec_free(&gone);
	a->listed_at = now;
	a->listed_processes = a->tracker->last_serial + a->tracker->pythons_found;
}

static u8 kind_of_stack(struct askers *a, u32 stack)
{
	const struct profile *profile = profile_of(a);
	u32 python = profile_python_part(profile, stack);

	vec_cover(&a->stack_kinds, python);
	if (!a->stack_kinds.items[python])
		a->stack_kinds.items[python] = 1 + pool_role_of(profile, python);
	return a->stack_kinds.items[python] - 1;
}

static bool are_alike(const struct chain_copy *a, const struct chain_copy *b)
{
	return a->links.len && a->links.len == b->links.len && !a->end && !b->end &&
	       memcmp(a->links.items, b->links.items, a->links.len * sizeof(*a->links.items)) == 0;
}

static u32 line_of(const struct profile *profile, u32 asker)
{
	return profile->stacks.items[asker].caller;
}

static void claim(const struct profile *profile, struct round *round, u32 worker, u32 asker)
{
	u32 *known = hashmap_put(&round->askers, &worker);
	bool agrees = !*known || (*known != SEVERAL && asker != SEVERAL &&
	                          line_of(profile, *known) == line_of(profile, asker));

	*known = agrees ? asker : SEVERAL;
}

static void claim_all(const struct profile *profile, struct round *round, const id_vec *pids, u8 family,
                      struct call call)
{
	vec_for(pid, pids)
		claim(profile, round, *pid, call.asker);
	claim(profile, round, HELPERS_OF(family), call.asker);
	claim(profile, round, HELPERS_OF(FAMILIES), call.asker);
	if (call.tstate && family != LOADERS)
		vec_push(&round->calls, call);
}

/* Looks through the frames beneath the user's innermost for a pool, a wait for futures, or an executor. */
static void read_call(struct askers *a, struct round *round, u8 family, struct call call)
{
	struct suspended *s = &a->reader;
	struct executor executor;
	id_vec pids = {0};
	u64 token = 0;

	vec_for(link, &a->first_reading.links) {
		const struct py_code *code =
		        link->entry.python.kind == PY_FRAME ? suspended_code(s, link) : NULL;

		if (!code || !code->file || code_is(code, "/threading.py", NULL))
			continue;
		if (token || pids.len || origin_of_path(code->file) == ORIGIN_MINE)
			break;
		if (!call.asker && pool_read_executor(&s->py, code, link->frame, &executor))
			vec_push(&round->executors, executor);
		if (call.asker && !(token = pool_awaited(&s->py, code, link->frame)))
			pool_workers(&s->py, link->frame, &pids);
	}
	if (token)
		vec_push(&round->waits, (struct future_wait){token, call});
	if (pids.len)
		claim_all(profile_of(a), round, &pids, family, call);
	vec_free(&pids);
}

/* A thread that is not the same twice is running, and so waits for no pool. */
static void read_thread(struct askers *a, struct parent *parent, const struct python_chain *thread,
                        struct round *round)
{
	struct suspended *s = &a->reader;
	struct profile *profile = profile_of(a);

	user_walk_python(s->walker, thread, false, &a->first_reading);
	if (!a->first_reading.links.len || a->first_reading.end)
		return;

	u32 stack = resolve_chain(s->resolver, s->target, s->runtime, &a->first_reading, 0).stack;
	u8 kind = kind_of_stack(a, stack);
	bool is_helper = kind >= HELPER && kind < FEEDER;
	bool is_checked = false;

	parent->has_pool |= is_helper;
	if (kind == HELPER + EXECUTORS)
		read_call(a, round, EXECUTORS, (struct call){0});
	for (u8 family = 0; family < FAMILIES && !is_helper; family++) {
		u32 asker = pool_call_of(profile, stack, family);

		if (asker && !is_checked) {
			remote_refresh(&s->memory);
			user_walk_python(s->walker, thread, false, &s->chain);
			is_checked = true;
		}
		if (!asker || !are_alike(&a->first_reading, &s->chain))
			continue;
		parent->has_pool |= family == LOADERS;
		read_call(a, round, family, (struct call){thread->tstate, asker});
	}
}

static void match_futures(const struct profile *profile, struct round *round)
{
	vec_for(executor, &round->executors) {
		if (executor->has_callbacks)
			claim_all(profile, round, &executor->pids, EXECUTORS,
			          (struct call){.asker = SEVERAL});
		vec_for(wait, &round->waits)
			vec_for(token, &executor->awaited)
				if (*token == wait->token)
					claim_all(profile, round, &executor->pids, EXECUTORS, wait->call);
	}
}

static bool has_asked(const struct timeline *timeline, u32 line)
{
	vec_for(known, &timeline->lines)
		if (*known == line)
			return true;
	return false;
}

/* Of a timeline's moves or swaps. */
static bool are_frequent(u8 changes)
{
	return changes & (changes - 1);
}

static void note_asker(const struct profile *profile, struct timeline *timeline, u32 asker, u64 now)
{
	u32 line = asker && asker != SEVERAL ? line_of(profile, asker) : 0;
	bool has_moved = vec_last(&timeline->sightings).asker != asker;

	if (has_moved)
		vec_push(&timeline->sightings, (struct sighting){now, .asker = asker});
	vec_last(&timeline->sightings).last = now;
	while (timeline->sightings.items->last + KEEP < now)
		vec_remove(&timeline->sightings, 0);
	timeline->moves = (u8)(timeline->moves << 1 | has_moved);
	timeline->swaps = (u8)(timeline->swaps << 1 | (line && line != timeline->last_line));
	timeline->last_line = line ? line : timeline->last_line;
	if (line && !has_asked(timeline, line))
		vec_push(&timeline->lines, line);
	if (timeline->lines.len > MOST_LINES)
		vec_remove(&timeline->lines, 0);
}

static void note_round(const struct profile *profile, struct parent *parent, const struct round *round,
                       u64 now)
{
	id_vec unasked = {0};

	hashmap_for(u32, asker, &round->askers) {
		struct timeline *timeline =
		        hashmap_put(&parent->timelines, hashmap_key(&round->askers, asker));

		if (!timeline->sightings.len)
			vec_push(&timeline->sightings, (struct sighting){.last = parent->read_at});
	}
	hashmap_for(struct timeline, timeline, &parent->timelines) {
		const u32 *worker = hashmap_key(&parent->timelines, timeline);
		const u32 *found = hashmap_find(&round->askers, worker);

		note_asker(profile, timeline, found ? *found : 0, now);
		if (are_frequent(timeline->moves))
			parent->brisk_until = now + KEEP;
		if (timeline->sightings.len == 1 && !found) {
			free_timeline(timeline);
			vec_push(&unasked, *worker);
		}
	}
	vec_for(worker, &unasked)
		hashmap_remove(&parent->timelines, worker);
	vec_free(&unasked);
	parent->read_at = now;
}

static void follow_callers(struct askers *a, struct parent *parent, const struct round *round, u64 now)
{
	vec_for(trail, &parent->trails)
		trail->asker = 0;
	vec_for(call, &round->calls) {
		struct trail *trail = trails_find(&parent->trails, call->tstate);
		bool is_brisk = now < parent->brisk_until;

		if (!trail && is_brisk)
			trail = trails_add(&parent->trails, &a->reader, call->tstate, a->program);
		if (trail) {
			trail->asker = call->asker;
			trail->asked_at = is_brisk ? now : trail->asked_at;
		}
	}
}

static void walk_threads(struct askers *a, struct parent *parent, struct target *target,
                         struct runtime *runtime, u64 now)
{
	struct round round = {.askers = HASHMAP(u32, u32)};
	thread_state_vec threads = {0};

	suspended_open(&a->reader, target, runtime);
	suspended_list_threads(&a->reader, MOST_THREADS + 1, &threads);
	/* Among those that are not read, there might be another asker. */
	for (size_t i = 0; threads.len <= MOST_THREADS && i < threads.len; i++)
		read_thread(a, parent, &threads.items[i], &round);
	match_futures(profile_of(a), &round);
	note_round(profile_of(a), parent, &round, now);
	follow_callers(a, parent, &round, now);
	suspended_close(&a->reader);
	vec_for(executor, &round.executors)
		executor_free(executor);
	vec_free(&round.executors);
	vec_free(&round.waits);
	vec_free(&round.calls);
	hashmap_free(&round.askers);
	vec_free(&threads);
}

/* A parent that has not run is where it was. That saves the budget for the moments when it moves on. */
static void read_parent(struct askers *a, struct parent *parent, struct target *target, u64 now)
{
	struct runtime *runtime = tracker_readable_runtime(a->tracker, target);
	u64 cpu_time = runtime ? clock_of_process(target->pid) : 0;

	if (cpu_time && cpu_time == parent->cpu_time && now < parent->walked_at + WALK_HOLDS) {
		hashmap_for(struct timeline, timeline, &parent->timelines)
			note_asker(profile_of(a), timeline, vec_last(&timeline->sightings).asker, now);
		parent->read_at = now;
	} else if (runtime) {
		walk_threads(a, parent, target, runtime, now);
		parent->walked_at = now;
		parent->cpu_time = cpu_time;
	}
	trails_note_reading(&parent->trails, target->pid, now, now - MIN(now, KEEP));
}

static void do_round(struct askers *a, u32 pid, struct parent *parent, u64 now)
{
	struct target *target = tracker_find_known(a->tracker, pid, now);
	u64 period = MAX(profile_of(a)->info.period, SHORTEST_PAUSE);

	if (target && target->serial == parent->serial)
		read_parent(a, parent, target, now);
	parent->pause = parent->worked_at + LATELY > now
	                        ? period
	                        : MAX(MIN(parent->pause + parent->pause / 2,
	                                  parent->has_pool ? POOLS_PAUSE : LONGEST_PAUSE),
	                              period);
	parent->next_round = now + parent->pause;
}

void askers_step(struct askers *a, u64 now)
{
	bool has_news = a->listed_processes != a->tracker->last_serial + a->tracker->pythons_found;

	if (!a->reader.walker || now < budget_free_at(&a->budget) || (now < a->due && !has_news))
		return;

	u64 began = clock_read(CLOCK_THREAD_CPUTIME_ID);
	u64 spent = 0;

	if (has_news || now > a->listed_at + LONGEST_PAUSE)
		list_parents(a, now);
	a->due = UINT64_MAX;
	hashmap_for(struct parent, parent, &a->parents) {
		if (parent->next_round <= now && spent < SHORTEST_PAUSE) {
			do_round(a, *(const u32 *)hashmap_key(&a->parents, parent), parent, now);
			spent = clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
		}
		a->due = MIN(a->due, parent->next_round);
	}
	budget_spend(&a->budget, now, now + clock_read(CLOCK_THREAD_CPUTIME_ID) - began);
	a->due = MAX(a->due, budget_free_at(&a->budget));
}

void askers_take_switch(struct askers *a, struct target *target, const struct sample_event *sample)
{
	const union stack_entry *entries = (const void *)(sample + 1);
	struct profile *profile = profile_of(a);
	struct parent *parent = hashmap_find(&a->parents, &target->pid);
	struct trail *trail = parent && parent->serial == target->serial && sample->chain_count
	                              ? trails_find(&parent->trails, sample->chains[0].tstate)
	                              : NULL;
	struct runtime *runtime = trail ? target_runtime(target, sample->chains[0].code_type) : NULL;

	if (!runtime || trail->tid != sample->tid || sample->chains[0].end)
		return;
	a->first_reading.links.len = a->first_reading.end = 0;
	for (size_t i = 0; i < sample->python_entries; i++)
		if (entries[i].python.kind != PY_PIN)
			vec_push(&a->first_reading.links, (struct chain_link){.entry = entries[i]});

	u32 stack = resolve_chain(a->reader.resolver, target, runtime, &a->first_reading, 0).stack;
	u32 asker = pool_call_of(profile, stack, MAPS);

	trail_note_switch(trail, sample->time, sample->weight,
	                  asker ? asker : pool_call_of(profile, stack, EXECUTORS));
}

void askers_stop(struct askers *a)
{
	a->has_stopped = true;
}

/* The nearer of the askers on either side of the time. A DataLoader's workers run ahead while it trains. */
static u32 asker_by_readings(const struct timeline *timeline, u64 time, bool runs_ahead)
{
	const struct sighting *all = timeline->sightings.items;
	size_t count = timeline->sightings.len;
	size_t after = vec_count_up_to(&timeline->sightings, first, time);
	size_t before = after;

	if (before && time <= all[before - 1].last && (!runs_ahead || all[before - 1].asker))
		return all[before - 1].asker;
	while (runs_ahead && before && !all[before - 1].asker)
		before--;
	while (runs_ahead && after < count && !all[after].asker)
		after++;

	u64 reach = runs_ahead ? KEEP : LATELY;
	u64 since = before ? time - MIN(all[before - 1].last, time) : UINT64_MAX;
	u64 until = after < count ? all[after].first - time : UINT64_MAX;
	u32 earlier = since < reach ? all[before - 1].asker : 0;
	u32 later = until < reach ? all[after].asker : 0;

	if (earlier == SEVERAL || later == SEVERAL)
		return SEVERAL;
	if (earlier && later && earlier != later && !runs_ahead && MIN(since, until) > NEAR)
		return EITHER;
	/* The next reading found it gone, and when readings are rare, another may have asked meanwhile. */
	if (!later && until < reach && !runs_ahead && since > SHORTEST_PAUSE)
		return 0;
	return earlier && (!later || since < until) ? earlier : later;
}

/* A trail does not tell which pool a call is to, so only a line that a reading has tied to the worker counts.
 */
static u32 asker_by_trails(const struct profile *profile, const struct parent *parent,
                           const struct timeline *timeline, u64 time)
{
	bool has_stranger = false;
	u32 found = 0;

	vec_for(trail, &parent->trails) {
		u32 asker = trail_asker_at(trail, time);

		if (asker == TRAIL_LATER || asker == TRAIL_GAP)
			return asker;
		if (!asker || !has_asked(timeline, line_of(profile, asker)))
			has_stranger |= asker != 0;
		else if (found && line_of(profile, found) != line_of(profile, asker))
			return SEVERAL;
		else
			found = asker;
	}
	return !found && has_stranger ? SEVERAL : found;
}

/* A stack, SEVERAL, EITHER or 0; or with `may_wait`, TRAIL_LATER. */
static u32 asker_at(const struct profile *profile, const struct parent *parent,
                    const struct timeline *timeline, u64 time, u8 kind, bool may_wait)
{
	bool runs_ahead = kind == LOADERS || kind == HELPER + LOADERS;
	u32 read = asker_by_readings(timeline, time, runs_ahead);
	u32 trailed = read == SEVERAL || runs_ahead || kind == STARTING
	                      ? 0
	                      : asker_by_trails(profile, parent, timeline, time);

	if (trailed == TRAIL_GAP || (trailed == TRAIL_LATER && !may_wait))
		return are_frequent(read ? timeline->swaps : timeline->moves) ? EITHER : read;
	return trailed ? trailed : read;
}

static void hasten(struct askers *a, struct parent *parent, u64 worked_at)
{
	if (parent->worked_at + LATELY < worked_at && parent->next_round != UINT64_MAX) {
		parent->next_round = 0;
		a->due = budget_free_at(&a->budget);
	}
	parent->worked_at = MAX(parent->worked_at, worked_at);
}

static u32 inner_pid(struct target *target)
{
	if (!target->inner_pid) {
		s64 pid = target->died ? 0 : proc_status_number(target->pid, "NSpid", false);

		target->inner_pid = pid > 0 ? (u32)pid : target->pid;
	}
	return target->inner_pid;
}

u32 askers_find(struct askers *a, struct target *target, u32 stack, const struct sample_event *sample,
                bool may_wait)
{
	u64 time = sample->time;
	bool is_running = !(sample->flags & (SAMPLE_BLOCKS | SAMPLE_BYSTANDER));
	u8 kind = a->parents.len ? kind_of_stack(a, stack) : UNRELATED;

	/* Before loky's worker runs its first line, Python imports all of joblib for it. */
	if (kind == UNRELATED && a->parents.len && target->script &&
	    text_ends_with(target->script, ".popen_loky_posix"))
		kind = STARTING;

	bool is_worker = kind < FAMILIES || kind == STARTING;
	u32 worker = is_worker ? inner_pid(target) : HELPERS_OF(kind < FEEDER ? kind % FAMILIES : FAMILIES);

	for (int i = 0; kind != UNRELATED && i < (is_worker ? GENERATIONS : 1); i++) {
		target = is_worker && target ? parent_of(a, target, time) : target;

		struct parent *parent = target ? hashmap_find(&a->parents, &target->pid) : NULL;

		if (!parent || parent->serial != target->serial)
			continue;
		if (is_worker && is_running)
			hasten(a, parent, time);

		bool can_wait = may_wait && !a->has_stopped && parent->next_round < time + LATELY &&
		                a->tracker->now < time + LATELY;
		struct profile *profile = profile_of(a);
		const struct timeline *timeline = hashmap_find(&parent->timelines, &worker);
		u32 asker = timeline ? asker_at(profile, parent, timeline, time, kind, can_wait) : 0;

		if (asker == TRAIL_LATER || (can_wait && parent->read_at < time))
			return ASKER_LATER;
		if (asker == EITHER && is_running && is_worker)
			counters_add(&profile->counters, COUNTER_ASKER_UNSURE, 1);
		if (asker == SEVERAL || asker == EITHER)
			break;
		if (asker)
			return profile_add_stack(
			        profile, asker,
			        profile_add_marker(profile, is_worker ? MARKER_WORKER_PROCESS : MARKER_POOL,
			                           NULL));
	}
	return 0;
}
