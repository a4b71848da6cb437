#include "sampler/askers.h"

#include "base/clock.h"
#include "base/text.h"
#include "known/origin_path.h"
#include "process/procfs.h"
#include "python/pools.h"
#include "sampler/ask_history.h"
#include "sampler/pool_roles.h"

#define BUDGET ((struct budget){.parts = 50, .burst = 20 * NS_PER_MS})
/* While no worker has lately had a tick: with a pool, and with other children. */
#define POOLS_PAUSE (100 * NS_PER_MS)
#define LONGEST_PAUSE (2 * NS_PER_S)
/* A walk may have met a page that could not be read just then. */
#define WALK_HOLDS (250 * NS_PER_MS)
#define MOST_THREADS 256
/* A worker may be a child of multiprocessing's fork server. */
#define GENERATIONS 2

/* A worker is known by its PID as the parent sees it. The parent's own threads go by their family. */
#define HELPERS_OF(family) (UINT32_MAX - (family))

struct worker {
	u32 id;
	u8 kind; /* Its pool_role_of(). */
	bool is_new;
};

struct future_wait {
	u64 token;
	struct pool_call call;
};

/* What one reading of a parent's threads has found. */
struct round {
	struct hashmap askers; /* By worker. */
	VEC(struct future_wait) waits;
	pool_call_vec calls;
	VEC(struct executor) executors;
};

struct parent {
	u64 serial;
	struct hashmap histories; /* By worker. */
	id_vec seen_lines;
	struct trails trails;
	u64 brisk_until; /* It has those until then. */
	u64 read_at;
	u64 walked_at; /* The last reading that walked its threads. */
	u64 cpu_time;  /* Just before that, or 0. */
	u64 next_round;
	u64 pause;
	u64 worked_at; /* The last tick of a worker. */
	u8 misses;     /* As in ask_evidence. */
	bool has_pool;
	bool is_listed;
};

void askers_init(struct askers *a, struct tracker *tracker, struct resolver *resolver,
                 struct programs *programs, bool enabled)
{
	*a = (struct askers){tracker, .parents = HASHMAP(u32, struct parent), .budget = BUDGET,
	                     .programs = programs, .due = enabled ? 0 : UINT64_MAX};
	if (enabled)
		suspended_init(&a->reader, resolver);
}

static void end_trails(struct parent *parent)
{
	trails_free(&parent->trails);
	parent->brisk_until = 0;
}

static void forget_histories(struct parent *parent)
{
	end_trails(parent);
	vec_free(&parent->seen_lines);
	hashmap_for(struct ask_history, history, &parent->histories)
		ask_history_free(history);
	hashmap_free(&parent->histories);
	parent->histories = HASHMAP(u32, struct ask_history);
	parent->cpu_time = 0;
}

void askers_free(struct askers *a)
{
	hashmap_for(struct parent, parent, &a->parents)
		forget_histories(parent);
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
			forget_histories(parent);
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
				forget_histories(parent);
				*parent = (struct parent){target->serial, .histories = parent->histories};
			}
			/* A new child may be a pool's first worker. */
			if (child->born + ASKED_LATELY > now || parent->next_round == UINT64_MAX)
				parent->next_round = parent->pause = 0;
			parent->is_listed = true;
		}
	}
	hashmap_for(struct parent, parent, &a->parents) {
		if (!parent->is_listed && (!parent->histories.len || parent->read_at + ASKS_KEPT < now)) {
			forget_histories(parent);
			vec_push(&gone, *(const u32 *)hashmap_key(&a->parents, parent));
		}
		if (!parent->is_listed)
			end_trails(parent);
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

static void claim(const struct profile *profile, struct round *round, u32 worker, u32 asker)
{
	u32 *known = hashmap_put(&round->askers, &worker);
	bool agrees = !*known || (*known != ASKER_SEVERAL && asker != ASKER_SEVERAL &&
	                          asker_line(profile, *known) == asker_line(profile, asker));

	*known = agrees ? asker : ASKER_SEVERAL;
}

static void claim_all(const struct profile *profile, struct round *round, const id_vec *pids, u8 family,
                      struct pool_call call)
{
	vec_for(pid, pids)
		claim(profile, round, *pid, call.asker);
	claim(profile, round, HELPERS_OF(family), call.asker);
	claim(profile, round, HELPERS_OF(FAMILIES), call.asker);
	if (call.tstate && family != LOADERS)
		vec_push(&round->calls, call);
}

/* Looks through the frames beneath the user's innermost for a pool, a wait for futures, or an executor. */
static void read_call(struct askers *a, struct round *round, u8 family, struct pool_call call)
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
		read_call(a, round, EXECUTORS, (struct pool_call){0});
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
		ask_lines_add(&parent->seen_lines, asker_line(profile, asker));
		read_call(a, round, family, (struct pool_call){thread->tstate, asker});
	}
}

static void match_futures(const struct profile *profile, struct round *round)
{
	vec_for(executor, &round->executors) {
		if (executor->has_callbacks)
			claim_all(profile, round, &executor->pids, EXECUTORS,
			          (struct pool_call){.asker = ASKER_SEVERAL});
		vec_for(wait, &round->waits)
			vec_for(token, &executor->awaited)
				if (*token == wait->token)
					claim_all(profile, round, &executor->pids, EXECUTORS, wait->call);
	}
}

static void note_round(const struct profile *profile, struct parent *parent, const struct round *round,
                       u64 now)
{
	id_vec unasked = {0};

	hashmap_for(u32, asker, &round->askers) {
		struct ask_history *history =
		        hashmap_put(&parent->histories, hashmap_key(&round->askers, asker));

		if (!history->sightings.len)
			vec_push(&history->sightings, (struct sighting){.last = parent->read_at});
	}
	hashmap_for(struct ask_history, history, &parent->histories) {
		const u32 *worker = hashmap_key(&parent->histories, history);
		const u32 *found = hashmap_find(&round->askers, worker);

		ask_history_note(history, profile, found ? *found : 0, now);
		if (ask_history_is_brisk(history))
			parent->brisk_until = now + ASKS_KEPT;
		if (history->sightings.len == 1 && !found) {
			ask_history_free(history);
			vec_push(&unasked, *worker);
		}
	}
	vec_for(worker, &unasked)
		hashmap_remove(&parent->histories, worker);
	vec_free(&unasked);
	parent->read_at = now;
}

/* The records of all switches up to that time must have been taken. */
static void take_thread_ends(struct parent *parent, struct target *target, u64 time)
{
	size_t kept = 0;

	vec_for(end, &target->thread_ends) {
		if (end->time <= time)
			trails_note_end(&parent->trails, end->tid, end->time);
		else
			target->thread_ends.items[kept++] = *end;
	}
	target->thread_ends.len = kept;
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
	if (parent->trails.roots.len)
		trails_note_reading(&parent->trails, &round.calls, parent->read_at, now);
	note_round(profile_of(a), parent, &round, now);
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
	bool was_brisk = parent->brisk_until;

	parent->misses =
	        (u8)(parent->misses << 1 | (programs_trail_missed_at(a->programs) > parent->read_at));
	if (cpu_time && cpu_time == parent->cpu_time && now < parent->walked_at + WALK_HOLDS) {
		hashmap_for(struct ask_history, history, &parent->histories)
			ask_history_note(history, profile_of(a), vec_last(&history->sightings).asker, now);
		parent->read_at = now;
	} else if (runtime) {
		walk_threads(a, parent, target, runtime, now);
		parent->walked_at = now;
		parent->cpu_time = cpu_time;
	}
	if (parent->brisk_until < now)
		end_trails(parent);
	else if (!was_brisk)
		trails_start(&parent->trails, target->pid, programs_timer_program(a->programs));
	target->notes_ends_until = parent->brisk_until;
	take_thread_ends(parent, target, now - MIN(now, ASKED_LATELY));
	trails_forget(&parent->trails, now - MIN(now, ASKS_KEPT));
}

static void do_round(struct askers *a, u32 pid, struct parent *parent, u64 now)
{
	struct target *target = tracker_find_known(a->tracker, pid, now);
	u64 period = MAX(profile_of(a)->info.period, READINGS_APART);

	if (target && target->serial == parent->serial)
		read_parent(a, parent, target, now);
	parent->pause = parent->worked_at + ASKED_LATELY > now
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
		if (parent->next_round <= now && spent < READINGS_APART) {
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
	struct profile *profile = profile_of(a);
	struct parent *parent = hashmap_find(&a->parents, &target->pid);
	struct runtime *runtime =
	        sample->chain_count ? target_runtime(target, sample->chains[0].code_type) : NULL;

	if (!parent || parent->serial != target->serial || !parent->trails.roots.len || !runtime ||
	    sample->chains[0].end)
		return;
	chain_copy_from(&a->first_reading, sample);

	u32 stack = resolve_chain(a->reader.resolver, target, runtime, &a->first_reading, 0).stack;
	u32 asker = pool_call_of(profile, stack, MAPS);
	u8 kind = kind_of_stack(a, stack);

	if (kind >= HELPER && kind <= FEEDER)
		trails_leave(&parent->trails, sample->tid);
	else
		trails_note_switch(
		        &parent->trails, sample->chains[0].tstate,
		        (struct trail_step){sample->time, sample->weight, sample->tid,
		                            asker ? asker : pool_call_of(profile, stack, EXECUTORS)});
}

void askers_stop(struct askers *a)
{
	a->has_stopped = true;
}

static u32 asker_at(struct askers *a, const struct parent *parent, struct worker worker, u64 time)
{
	static const struct ask_history none;
	const struct ask_history *history = hashmap_find(&parent->histories, &worker.id);
	struct ask_evidence evidence = {
	        profile_of(a),
	        &parent->trails,
	        &parent->seen_lines,
	        programs_trail_missed_at(a->programs),
	        parent->misses,
	        worker.is_new ? hashmap_find(&parent->histories, &(u32){HELPERS_OF(worker.kind)}) : NULL};
	bool runs_ahead = worker.kind == LOADERS || worker.kind == HELPER + LOADERS;

	history = history ? history : &none;
	return runs_ahead || worker.kind == STARTING
	               ? ask_history_by_readings(history, evidence.profile, time, runs_ahead)
	               : ask_history_at(history, &evidence, time);
}

static void hasten(struct askers *a, struct parent *parent, u64 worked_at)
{
	if (parent->worked_at + ASKED_LATELY < worked_at && parent->next_round != UINT64_MAX) {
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
	struct worker worker = {is_worker ? inner_pid(target)
	                                  : HELPERS_OF(kind < FEEDER ? kind % FAMILIES : FAMILIES),
	                        kind, kind < LOADERS && target->born + ASKED_LATELY > time};

	for (int i = 0; kind != UNRELATED && i < (is_worker ? GENERATIONS : 1); i++) {
		target = is_worker && target ? parent_of(a, target, time) : target;

		struct parent *parent = target ? hashmap_find(&a->parents, &target->pid) : NULL;

		if (!parent || parent->serial != target->serial)
			continue;
		if (is_worker && is_running)
			hasten(a, parent, time);

		bool can_wait = may_wait && !a->has_stopped && parent->next_round < time + ASKED_LATELY &&
		                a->tracker->now < time + ASKED_LATELY;

		if (can_wait && parent->read_at < time)
			return ASKER_LATER;
		take_thread_ends(parent, target, time);

		struct profile *profile = profile_of(a);
		u32 asker = asker_at(a, parent, worker, time);

		if (can_wait && asker == ASKER_UNSEEN)
			return ASKER_LATER;
		if ((asker == ASKER_UNSURE || asker == ASKER_UNSEEN) && is_running && is_worker)
			counters_add(&profile->counters, COUNTER_ASKER_UNSURE, 1);
		if (asker >= ASKER_UNSEEN)
			break;
		if (asker)
			return profile_add_stack(
			        profile, asker,
			        profile_add_marker(profile, is_worker ? MARKER_WORKER_PROCESS : MARKER_POOL,
			                           NULL));
	}
	return 0;
}
