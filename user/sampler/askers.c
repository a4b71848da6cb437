#include "sampler/askers.h"

#include "base/clock.h"
#include "base/text.h"
#include "known/code.h"
#include "known/origin_path.h"
#include "process/procfs.h"
#include "python/pools.h"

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
#define SEVERAL UINT32_MAX

enum family {
	MAPS,
	EXECUTORS,
	LOADERS,
	FAMILIES,
};

/* What a stack is to a pool. Below FAMILIES: a worker of that family. */
enum {
	HELPER = FAMILIES,     /* Plus its family. It runs in the parent. */
	FEEDER = 2 * FAMILIES, /* Pickles for a queue of any family. */
	STARTING,
	UNRELATED,
};

static const struct {
	enum trait worker, helper, asker;
} traits[FAMILIES] = {
        [MAPS] = {KNOWN_MAP_WORKER, KNOWN_MAP_HELPER, KNOWN_MAP_CALL},
        [EXECUTORS] = {KNOWN_PROCESS_WORKER, KNOWN_PROCESS_HELPER, KNOWN_PROCESS_CALL},
        [LOADERS] = {KNOWN_LOADER_WORKER, KNOWN_LOADER_HELPER, KNOWN_LOADER_CALL},
};

/* Readings in a row that found the same. */
struct sighting {
	u64 first;
	u64 last;
	u32 asker; /* A stack, SEVERAL or 0. */
};

typedef VEC(struct sighting) timeline;

/* A worker is known by its PID as the parent sees it. The parent's own threads go by their family. */
#define HELPERS_OF(family) (UINT32_MAX - (family))

struct future_wait {
	u64 token;
	u32 asker;
};

/* What one reading of a parent's threads has found. */
struct round {
	struct hashmap askers; /* By worker. */
	VEC(struct future_wait) waits;
	VEC(struct executor) executors;
};

struct parent {
	u64 serial;
	struct hashmap timelines; /* By worker. */
	u64 read_at;
	u64 walked_at; /* The last reading that walked its threads. */
	u64 cpu_time;  /* Just before that, or 0. */
	u64 next_round;
	u64 pause;
	u64 worked_at; /* The last tick of a worker. */
	bool has_pool;
	bool is_listed;
};

void askers_init(struct askers *a, struct tracker *tracker, struct resolver *resolver, bool enabled)
{
	*a = (struct askers){tracker, .parents = HASHMAP(u32, struct parent), .budget = BUDGET,
	                     .due = enabled ? 0 : UINT64_MAX};
	if (enabled)
		suspended_init(&a->reader, resolver);
}

static void forget_timelines(struct parent *parent)
{
	hashmap_for(timeline, sightings, &parent->timelines)
		vec_free(sightings);
	hashmap_free(&parent->timelines);
	parent->timelines = HASHMAP(u32, timeline);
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
		parent->next_round = parent->is_listed ? parent->next_round : UINT64_MAX;
		parent->is_listed = false;
	}
	vec_for(pid, &gone)
		hashmap_remove(&a->parents, pid);
	vec_free(&gone);
	a->listed_at = now;
	a->listed_processes = a->tracker->last_serial + a->tracker->pythons_found;
}

static u8 judge_frame(const struct profile *profile, u32 frame, bool is_in_process)
{
	for (int family = 0; family < FAMILIES; family++) {
		if (known_is(profile, frame, traits[family].helper))
			return (u8)(HELPER + family);
		if (is_in_process && known_is(profile, frame, traits[family].worker))
			return (u8)family;
	}
	return known_is(profile, frame, KNOWN_QUEUE_FEEDER) ? FEEDER : UNRELATED;
}

/* multiprocessing's pools of threads run the same function as its pools of processes. */
static u8 judge_stack(const struct profile *profile, u32 stack)
{
	bool is_in_process = known_in_stack(profile, stack, KNOWN_CHILD_PROCESS);

	for (u32 at = stack; at; at = profile->stacks.items[at].caller) {
		u32 frame = profile->stacks.items[at].frame;
		u8 kind = profile->frames.items[frame].kind == FRAME_PYTHON
		                  ? judge_frame(profile, frame, is_in_process)
		                  : UNRELATED;

		/* Beyond this, a forked worker has its parent's frames. */
		if (kind != UNRELATED || known_is(profile, frame, KNOWN_CHILD_PROCESS))
			return kind;
	}
	return known_in_stack(profile, stack, KNOWN_SPAWNED) ? STARTING : UNRELATED;
}

static u8 kind_of_stack(struct askers *a, u32 stack)
{
	const struct profile *profile = profile_of(a);
	u32 python = profile_python_part(profile, stack);

	vec_cover(&a->stack_kinds, python);
	if (!a->stack_kinds.items[python])
		a->stack_kinds.items[python] = 1 + judge_stack(profile, python);
	return a->stack_kinds.items[python] - 1;
}

/* The stack down to the outermost call of that kind that the innermost line of the user's is in, or 0. */
static u32 cut_at_call(const struct profile *profile, u32 stack, enum trait call)
{
	u32 found = 0;

	for (; stack; stack = profile->stacks.items[stack].caller) {
		u32 id = profile->stacks.items[stack].frame;

		if (origin_of_path(profile_string(profile, profile->frames.items[id].file)) == ORIGIN_MINE ||
		    known_is(profile, id, KNOWN_CHILD_PROCESS))
			break;
		found = known_is(profile, id, call) ? stack : found;
	}
	return found;
}

static bool are_alike(const struct chain_copy *a, const struct chain_copy *b)
{
	return a->links.len && a->links.len == b->links.len && !a->end && !b->end &&
	       memcmp(a->links.items, b->links.items, a->links.len * sizeof(*a->links.items)) == 0;
}

static void claim(const struct profile *profile, struct round *round, u32 worker, u32 asker)
{
	u32 *known = hashmap_put(&round->askers, &worker);
	bool agrees =
	        !*known || (*known != SEVERAL && asker != SEVERAL &&
	                    profile->stacks.items[*known].caller == profile->stacks.items[asker].caller);

	*known = agrees ? asker : SEVERAL;
}

static void claim_all(const struct profile *profile, struct round *round, const id_vec *pids, u8 family,
                      u32 asker)
{
	vec_for(pid, pids)
		claim(profile, round, *pid, asker);
	claim(profile, round, HELPERS_OF(family), asker);
	claim(profile, round, HELPERS_OF(FAMILIES), asker);
}

/* Looks through the frames beneath the user's innermost for a pool, a wait for futures, or an executor. */
static void read_call(struct askers *a, struct round *round, u8 family, u32 asker)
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
		if (!asker && pool_read_executor(&s->py, code, link->frame, &executor))
			vec_push(&round->executors, executor);
		if (asker && !(token = pool_awaited(&s->py, code, link->frame)))
			pool_workers(&s->py, link->frame, &pids);
	}
	if (token)
		vec_push(&round->waits, (struct future_wait){token, asker});
	if (pids.len)
		claim_all(profile_of(a), round, &pids, family, asker);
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
		read_call(a, round, EXECUTORS, 0);
	for (u8 family = 0; family < FAMILIES && !is_helper; family++) {
		u32 asker = cut_at_call(profile, stack, traits[family].asker);

		if (asker && !is_checked) {
			remote_refresh(&s->memory);
			user_walk_python(s->walker, thread, false, &s->chain);
			is_checked = true;
		}
		if (!asker || !are_alike(&a->first_reading, &s->chain))
			continue;
		parent->has_pool |= family == LOADERS;
		read_call(a, round, family, asker);
	}
}

static void match_futures(const struct profile *profile, struct round *round)
{
	vec_for(executor, &round->executors) {
		if (executor->has_callbacks)
			claim_all(profile, round, &executor->pids, EXECUTORS, SEVERAL);
		vec_for(wait, &round->waits)
			vec_for(token, &executor->awaited)
				if (*token == wait->token)
					claim_all(profile, round, &executor->pids, EXECUTORS, wait->asker);
	}
}

static void note_round(struct parent *parent, const struct round *round, u64 now)
{
	id_vec unasked = {0};

	hashmap_for(u32, asker, &round->askers) {
		timeline *sightings = hashmap_put(&parent->timelines, hashmap_key(&round->askers, asker));

		if (!sightings->len)
			vec_push(sightings, (struct sighting){.last = parent->read_at});
	}
	hashmap_for(timeline, sightings, &parent->timelines) {
		const u32 *worker = hashmap_key(&parent->timelines, sightings);
		const u32 *found = hashmap_find(&round->askers, worker);
		u32 asker = found ? *found : 0;

		if (vec_last(sightings).asker != asker)
			vec_push(sightings, (struct sighting){now, .asker = asker});
		vec_last(sightings).last = now;
		while (sightings->items->last + KEEP < now)
			vec_remove(sightings, 0);
		if (sightings->len == 1 && !asker) {
			vec_free(sightings);
			vec_push(&unasked, *worker);
		}
	}
	vec_for(worker, &unasked)
		hashmap_remove(&parent->timelines, worker);
	vec_free(&unasked);
	parent->read_at = now;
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
	suspended_close(&a->reader);
	match_futures(profile_of(a), &round);
	note_round(parent, &round, now);
	vec_for(executor, &round.executors)
		executor_free(executor);
	vec_free(&round.executors);
	vec_free(&round.waits);
	hashmap_free(&round.askers);
	vec_free(&threads);
}

/* A parent that has not run is where it was. That saves the budget for the moments when it moves on. */
static void read_parent(struct askers *a, struct parent *parent, struct target *target, u64 now)
{
	struct runtime *runtime = tracker_readable_runtime(a->tracker, target);
	u64 cpu_time = runtime ? clock_of_process(target->pid) : 0;

	if (cpu_time && cpu_time == parent->cpu_time && now < parent->walked_at + WALK_HOLDS) {
		hashmap_for(timeline, sightings, &parent->timelines)
			vec_last(sightings).last = now;
		parent->read_at = now;
	} else if (runtime) {
		walk_threads(a, parent, target, runtime, now);
		parent->walked_at = now;
		parent->cpu_time = cpu_time;
	}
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

void askers_stop(struct askers *a)
{
	a->has_stopped = true;
}

/* The nearer of the askers on either side of the time. A DataLoader's workers run ahead while it trains. */
static u32 asker_at(const timeline *sightings, u64 time, bool runs_ahead)
{
	if (!sightings)
		return 0;

	const struct sighting *all = sightings->items;
	size_t after = vec_count_up_to(sightings, first, time);
	size_t before = after;

	if (before && time <= all[before - 1].last && (!runs_ahead || all[before - 1].asker))
		return all[before - 1].asker;
	while (runs_ahead && before && !all[before - 1].asker)
		before--;
	while (runs_ahead && after < sightings->len && !all[after].asker)
		after++;

	u64 reach = runs_ahead ? KEEP : LATELY;
	u64 since = before ? time - MIN(all[before - 1].last, time) : UINT64_MAX;
	u64 until = after < sightings->len ? all[after].first - time : UINT64_MAX;
	u32 earlier = since < reach ? all[before - 1].asker : 0;
	u32 later = until < reach ? all[after].asker : 0;

	if (earlier == SEVERAL || later == SEVERAL ||
	    (earlier && later && earlier != later && !runs_ahead && MIN(since, until) > NEAR))
		return SEVERAL;
	/* The next reading found it gone, and when readings are rare, another may have asked meanwhile. */
	if (!later && until < reach && !runs_ahead && since > SHORTEST_PAUSE)
		return 0;
	return earlier && (!later || since < until) ? earlier : later;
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
		if (may_wait && !a->has_stopped && parent->read_at < time &&
		    parent->next_round < time + LATELY && a->tracker->now < time + LATELY)
			return ASKER_LATER;

		struct profile *profile = profile_of(a);
		u32 asker = asker_at(hashmap_find(&parent->timelines, &worker), time,
		                     kind == LOADERS || kind == HELPER + LOADERS);

		if (asker == SEVERAL)
			break;
		if (asker)
			return profile_add_stack(
			        profile, asker,
			        profile_add_marker(profile, is_worker ? MARKER_WORKER_PROCESS : MARKER_POOL,
			                           NULL));
	}
	return 0;
}
