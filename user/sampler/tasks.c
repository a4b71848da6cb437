#include "sampler/tasks.h"

#include <sys/random.h>

#include "base/clock.h"
#include "python/asyncio.h"
#include "python/dicts.h"
#include "requests/claims.h"

/* The burst is for the first reading of each process, which may survey all of its small objects. */
#define BUDGET ((struct budget){.parts = 28, .burst = 500 * NS_PER_MS})
/* The processes' own shares add up to a little less, so that the burst is earned again. Debt halves them. */
#define SHARED_PARTS 30
#define STEADY_ROUNDS 32
/* One round alone may have met a page that could not be read just then. */
#define DORMANT_ROUNDS 2
#define MAX_LISTED 250000
/* A round reads so many, or this share of all if that is more: listing them costs about as much. */
#define READ_A_ROUND 64
#define READ_ONE_IN 64
#define MOST_READ 512
#define SHORTEST_PERIOD (2 * NS_PER_MS)
/* How soon a process is looked at again, if nothing is charged to it. */
#define SHORTEST_PAUSE (10 * NS_PER_MS)
#define LONGEST_PAUSE (500 * NS_PER_MS)
#define UNUSED_PAUSE (100 * NS_PER_MS)
/* Twice this is how long one call may keep the ring and the signals waiting. */
#define LONGEST_TURN (10 * NS_PER_MS)
#define LONGEST_LAST_TURN (500 * NS_PER_MS)
#define LATE_ROUND (500 * NS_PER_MS)

struct round {
	u64 now;
	u64 span; /* What it stands for; 0 if it only learns routes. */
	u32 owner;
};

void tasks_init(struct tasks *t, struct pipeline *pipeline, const struct sampler_options *options,
                sample_fn *visit, void *context)
{
	*t = (struct tasks){.pipeline = pipeline,
	                    .watches = HASHMAP(u64, struct task_watch),
	                    .budget = BUDGET,
	                    .thrift = sampler_thrift(options),
	                    .due = options->async ? 0 : UINT64_MAX,
	                    .visit = visit,
	                    .context = context};
	if (getrandom(t->random, sizeof(t->random), GRND_NONBLOCK) < 0)
		t->random[0] = 1;
}

static void free_watch(struct task_watch *watch)
{
	greenlet_census_free(&watch->census);
}

void tasks_free(struct tasks *t)
{
	hashmap_for(struct task_watch, watch, &t->watches)
		free_watch(watch);
	hashmap_free(&t->watches);
	suspended_free(&t->reader);
	vec_free(&t->listed);
}

static void tell_bpf(struct tasks *t, struct target *target)
{
	target->config_outdated = true;
	tracker_touch(t->pipeline->tracker, target);
}

struct task_watch *tasks_open(struct tasks *t, struct target *target)
{
	struct runtime *runtime = tracker_readable_runtime(t->pipeline->tracker, target);

	if (!runtime)
		return NULL;

	struct task_watch *watch = hashmap_put(&t->watches, &target->serial);

	if (!t->reader.walker)
		suspended_init(&t->reader, &t->pipeline->resolver);
	suspended_open(&t->reader, target, runtime);
	if (asyncio_find(runtime, &t->reader.py)) {
		user_walk_aim(t->reader.walker, target, runtime, &t->reader.memory);
		tell_bpf(t, target);
	}
	target_find_greenlets(target, &watch->census);
	if (watch->census.code_end && !runtime->tasks.walk.uses_greenlets) {
		runtime->tasks.walk.uses_greenlets = true;
		tell_bpf(t, target);
	}
	return watch;
}

void tasks_close(struct tasks *t)
{
	if (t->reader.has_learnt)
		tell_bpf(t, t->reader.target);
	suspended_close(&t->reader);
}

static void warn(struct tasks *t, struct task_watch *watch, const char *problem)
{
	if (!watch->has_warned)
		notice("warning: process %u %s", t->reader.target->pid, problem);
	watch->has_warned = true;
}

/* A job can be found only while it runs, so this goes on trying, ever less often. */
static void survey(struct tasks *t, struct task_watch *watch)
{
	struct suspended *reader = &t->reader;
	struct runtime_tasks *tasks = &reader->runtime->tasks;
	struct imports *imports = &watch->imports;
	u64 now = t->pipeline->tracker->now;

	if (imports_update(imports, &reader->py, py_modules(&reader->py, reader->runtime->walk.interpreters),
	                   now))
		watch->next_survey = watch->survey_pause = 0;
	if (imports->unfollowed && !watch->has_warned && !watch->knows_of_unfollowed) {
		notice("warning: process %u may have %s, whose waiting --async does not show",
		       reader->target->pid, imports->unfollowed);
		watch->knows_of_unfollowed = true;
	}

	bool lacks_jobs =
	        tasks->lacks_job_route || (imports->has_threads_for_tasks &&
	                                   asyncio_is_found(reader->runtime) && !tasks->walk.jobs[0].code);

	if (now < watch->next_survey || !(lacks_jobs || (imports->has_trio && !tasks->of_trio)))
		return;
	tasks->lacks_job_route = false;
	watch->survey_pause =
	        suspended_survey_threads(reader)
	                ? 0
	                : MIN(watch->survey_pause + watch->survey_pause / 8 + NS_PER_MS, LONGEST_PAUSE);
	watch->next_survey = now + watch->survey_pause;
	/* One route may lead on to a callback that has none yet. */
	tasks->lacks_job_route = !watch->survey_pause;
}

void tasks_list_tasks(struct tasks *t, struct task_watch *watch)
{
	survey(t, watch);
	t->listed.len = 0;
	if (asyncio_is_found(t->reader.runtime))
		asyncio_list(t->reader.runtime, &t->reader.py, MAX_LISTED, &t->listed);
	suspended_list_trio(&t->reader, MAX_LISTED - t->listed.len, &t->listed);
	if (t->listed.len == MAX_LISTED)
		warn(t, watch, "has 250,000 tasks or more; the rest are left out");
}

void tasks_list_greenlets(struct tasks *t, struct task_watch *watch)
{
	struct suspended *reader = &t->reader;

	t->listed.len = 0;
	if (!watch->census.code_end ||
	    greenlets_list(&watch->census, reader->runtime, &reader->py, &t->listed))
		return;
	/* Without sys.modules, the process is ending. */
	remote_renew(&reader->memory);
	if (py_modules(&reader->py, reader->runtime->walk.interpreters))
		warn(t, watch,
		     "may have parked greenlets, which cannot all be found: PYTHONMALLOC names another "
		     "allocator, or the heap of this free-threaded build is too large");
}

static u32 push_marker(struct profile *profile, u32 stack, enum marker_kind kind)
{
	return profile_add_stack(profile, stack, profile_add_marker(profile, kind, NULL));
}

/* What tasks that are charged as one have in common. */
struct await_key {
	u32 stack;
	u32 labels;
	u32 request;
};

static struct await_key key_of(struct tasks *t, const struct suspended_stack *stack, u32 base)
{
	struct suspended *reader = &t->reader;
	struct ledger *requests = &t->pipeline->requests;
	u64 now = tracker_clock(t->pipeline->tracker);
	struct claimed_stack claimed = {stack->how == SUSPENSION_WAITS
	                                        ? claims_of_chain(requests, reader->target, &stack->chain, 0)
	                                        : 0,
	                                .stack = suspended_resolve(reader, stack, base).stack, now, now};

	return (struct await_key){claimed.stack, suspended_labels(reader, stack),
	                          claims_confirm(requests, claimed, true)};
}

static void charge(struct tasks *t, const struct round *round, struct await_key key, u64 weight)
{
	struct profile *profile = t->pipeline->profile;

	t->visit(t->context, &(struct sample){.time = round->now + profile->info.clock_offset,
	                                      .weight = weight,
	                                      .thread = round->owner,
	                                      .stack = key.stack,
	                                      .labels = key.labels,
	                                      .request = key.request,
	                                      .stream = profile_add_awaits(profile),
	                                      .state = STATE_SLEEPING});
}

/* Returns how many wait, as estimated from those that it has read. */
static u64 read_listed(struct tasks *t, const struct round *round, enum stack_owner owner)
{
	struct profile *profile = t->pipeline->profile;
	struct suspended *reader = &t->reader;
	size_t count = t->listed.len;
	size_t wanted = MIN(count, MIN(MAX(READ_A_ROUND, count / READ_ONE_IN), MOST_READ));
	SCOPED(hashmap_free) struct hashmap seen = HASHMAP(struct await_key, u64);
	u32 base = count && round->span ? push_marker(profile, 0, MARKER_AWAITING) : 0;
	u64 waiting = 0;

	if (!wanted)
		return 0;

	double stands_for = (double)count / (double)wanted;

	base = base && owner == OWNER_GREENLET ? push_marker(profile, base, MARKER_GREENLET) : base;
	for (size_t i = 0; i < wanted && wanted < count; i++) {
		u64 *drawn = &t->listed.items[i + (size_t)nrand48(t->random) % (count - i)];
		u64 entry = *drawn;

		*drawn = t->listed.items[i];
		t->listed.items[i] = entry;
	}
	for (size_t first = 0; first < wanted; first += READ_A_ROUND) {
		size_t batch = MIN(wanted - first, READ_A_ROUND);

		suspended_read(reader, owner, t->listed.items + first, batch, round->span);
		for (const struct suspended_stack *stack = reader->stacks.items;
		     stack < reader->stacks.items + batch; stack++)
			if (round->span && stack->how >= SUSPENSION_WAITS)
				++*(u64 *)hashmap_put(&seen, (struct await_key[]){key_of(t, stack, base)});
	}
	hashmap_for(u64, times, &seen) {
		const struct await_key *key = hashmap_key(&seen, times);

		charge(t, round, *key, (u64)((double)(round->span * *times) * stands_for));
		waiting += *times;
	}
	return (u64)((double)waiting * stands_for);
}

static u32 owner_of(struct tasks *t, struct target *target, u64 now)
{
	struct profile *profile = t->pipeline->profile;
	u32 thread = owners_thread(&t->pipeline->owners, target, target->pid, now);
	struct profile_thread owner = profile->threads.items[thread];

	owner.task = profile_add_string(profile, "awaiting");
	return profile_add_thread(profile, owner);
}

static u64 mean_pause(const struct tasks *t)
{
	return MAX(t->pipeline->profile->info.period, SHORTEST_PERIOD);
}

/* The time that a round now would stand for. */
static u64 time_unread(const struct tasks *t, const struct task_watch *watch, const struct target *target,
                       u64 now)
{
	return now -
	       MIN(MAX(MAX(watch->last_round, watch->charged_until), MAX(t->charges_from, target->born)),
	           now);
}

/* A round that comes late says little about the time that it stands for. */
static void count_span(struct tasks *t, u64 span)
{
	counter_vec *counters = &t->pipeline->profile->counters;

	counters_add(counters, COUNTER_AWAITS_TIME, span);
	counters_add(counters, COUNTER_AWAITS_LATE, span > LATE_ROUND + 2 * mean_pause(t) ? span : 0);
}

static bool is_dormant(const struct task_watch *watch)
{
	return watch->still_rounds >= DORMANT_ROUNDS;
}

/* Each process has an equal share of the budget, so that one with many tasks does not starve the others. */
static u64 draw_pause(struct tasks *t, struct task_watch *watch, u64 cost)
{
	/* A pause that followed the last round's cost alone would depend on what the tasks were doing. */
	if (watch->rounds)
		watch->mean_cost += ((double)cost - watch->mean_cost) / MIN(watch->rounds, STEADY_ROUNDS);
	watch->rounds++;

	bool is_in_debt = budget_free_at(&t->budget) > watch->last_round;
	double earning =
	        watch->mean_cost * (SHARED_PARTS << t->thrift) * (double)t->working * (is_in_debt ? 2 : 1);

	/* Django and many libraries import asyncio, and never use it. */
	u64 least = MAX(mean_pause(t) << t->thrift, watch->empty_rounds >= STEADY_ROUNDS ? UNUSED_PAUSE : 0);

	watch->drawn_among = t->working;
	return (u64)(MAX((double)least, earning) * (0.5 + erand48(t->random)));
}

static u64 longer(u64 pause, u64 longest)
{
	return MIN(MAX(pause + pause / 8, SHORTEST_PAUSE), longest);
}

/* A process without tasks cannot get one until it runs. Meanwhile it needs no reading, and takes no share. */
static bool stays_dormant(struct tasks *t, struct task_watch *watch, const struct target *target, u64 now)
{
	/* Greenlets and Trio's tasks may take many rounds to find. */
	bool is_settled = !watch->census.code_end && !watch->imports.has_trio && !watch->imports.is_behind;
	u64 cpu_time = is_settled ? clock_of_process(target->pid) : 0;

	if (!cpu_time || cpu_time != watch->cpu_time)
		watch->still_rounds = 0;
	watch->cpu_time = cpu_time;
	if (!is_dormant(watch))
		return false;
	if (watch->has_work)
		count_span(t, MIN(time_unread(t, watch, target, now), LATE_ROUND));
	watch->pause = longer(watch->pause, watch->has_work ? UNUSED_PAUSE : LONGEST_PAUSE);
	watch->last_round = now;
	/* Rounded, so that many are due together. */
	watch->next_round = (now + watch->pause) / SHORTEST_PAUSE * SHORTEST_PAUSE;
	return true;
}

/*
 * Tasks that end a quiet spell are found by a slow round, and on average began halfway through its span. The
 * quicker rounds that follow would count the other half again.
 */
static void charge_ahead(struct task_watch *watch, const struct round *round)
{
	u64 span = MIN(round->span, LATE_ROUND);

	watch->charged_until = round->now + (span - MIN(span, watch->next_round - round->now)) / 2;
}

/* It costs what the thread's CPU clock has gained since `began`. */
static void do_round(struct tasks *t, struct target *target, u64 now, u64 began)
{
	struct task_watch *watch = hashmap_put(&t->watches, &target->serial);
	bool was_quiet = watch->has_work && (is_dormant(watch) || watch->empty_rounds >= STEADY_ROUNDS);

	if (stays_dormant(t, watch, target, now))
		return;

	bool is_open = tasks_open(t, target);
	struct runtime *runtime = t->reader.runtime;
	bool had_work = watch->has_work;
	struct round round = {now, 0, 0};

	if (!is_open) {
		watch->last_round = now;
		watch->next_round = now + SHORTEST_PAUSE;
		return;
	}
	survey(t, watch);
	watch->has_work = asyncio_is_found(runtime) || watch->imports.has_trio || watch->census.code_end;
	if (t->charges_from && watch->has_work)
		round.span = time_unread(t, watch, target, now);
	/* It has imported the library since the last round, which is halfway on average. */
	if (!had_work && watch->last_round)
		round.span /= 2;
	if (round.span)
		round.owner = owner_of(t, target, now);
	if (round.span || runtime->tasks.lacks_route || !had_work) {
		runtime->tasks.lacks_route = false;
		tasks_list_tasks(t, watch);
		watch->waiting = read_listed(t, &round, OWNER_TASK);
	}
	if (round.span) {
		size_t listed = t->listed.len;

		tasks_list_greenlets(t, watch);
		watch->empty_rounds = listed || t->listed.len ? 0 : watch->empty_rounds + 1;
		watch->waiting += read_listed(t, &round, OWNER_GREENLET);
		count_span(t, watch->empty_rounds ? MIN(round.span, LATE_ROUND) : round.span);
	}
	watch->still_rounds = watch->empty_rounds || !watch->has_work ? watch->still_rounds + 1 : 0;
	/* A process that is still mapping files is probably still importing. */
	watch->pause = watch->has_work || target->mapped_at > watch->last_round
	                       ? SHORTEST_PAUSE
	                       : longer(watch->pause, LONGEST_PAUSE);
	watch->last_round = now;
	tasks_close(t);

	u64 cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
	bool has_share = t->charges_from && watch->has_work && !is_dormant(watch);

	watch->next_round = now + (has_share ? draw_pause(t, watch, cost) : watch->pause);
	if (was_quiet && watch->waiting)
		charge_ahead(watch, &round);
}

/* For a process that ended, or whose recording did, while its round was overdue. */
static void charge_unread(struct tasks *t, struct task_watch *watch, struct target *target, u64 until)
{
	struct profile *profile = t->pipeline->profile;
	struct round round = {until, time_unread(t, watch, target, until), 0};
	bool was_read = watch->last_round;
	bool may_have_work = watch->has_work || !was_read;

	watch->last_round = until;
	if (!t->charges_from || !may_have_work || round.span <= 2 * mean_pause(t))
		return;
	count_span(t, round.span);
	if (watch->waiting || !was_read)
		counters_add(&profile->counters, COUNTER_AWAITS_UNREAD, round.span);
	if (!watch->waiting)
		return;
	round.owner = owner_of(t, target, until);
	charge(t, &round,
	       (struct await_key){.stack = push_marker(profile, push_marker(profile, 0, MARKER_AWAITING),
	                                               MARKER_NOT_SAMPLED)},
	       round.span * watch->waiting);
}

struct turn {
	u64 due;
	struct target *target;
	bool has_work;
};

typedef VEC(struct turn) turn_vec;

/* Of those that have had no round yet, the busy ones come first. */
static int by_due(const void *left, const void *right)
{
	const struct turn *a = left;
	const struct turn *b = right;

	return a->due != b->due ? COMPARE(a->due, b->due)
	                        : COMPARE(b->target->last_sample, a->target->last_sample);
}

/* The processes that may have a round, with the most overdue first. Those that have ended are forgotten. */
static void list_turns(struct tasks *t, turn_vec *turns)
{
	address_vec ended = {0};

	t->working = 0;
	tracker_for(target, t->pipeline->tracker) {
		struct task_watch *of_ended =
		        target->died ? hashmap_find(&t->watches, &target->serial) : NULL;

		if (of_ended)
			charge_unread(t, of_ended, target, target->died);
		if (target->died || target->verdict != TARGET_WANTED || !target->runtimes.len)
			continue;

		struct task_watch *watch = hashmap_put(&t->watches, &target->serial);

		watch->is_listed = true;
		t->working += watch->has_work && !is_dormant(watch);
		vec_push(turns, (struct turn){watch->next_round, target, watch->has_work});
	}
	hashmap_for(struct task_watch, watch, &t->watches) {
		if (!watch->is_listed) {
			free_watch(watch);
			vec_push(&ended, *(const u64 *)hashmap_key(&t->watches, watch));
		}
		watch->is_listed = false;
		/* Most of those that it shared the budget with have since become dormant, or ended. */
		if (watch->drawn_among > 2 * MAX(t->working, 1))
			watch->next_round = watch->drawn_among = 0;
	}
	vec_for(serial, &ended)
		hashmap_remove(&t->watches, serial);
	vec_free(&ended);
	vec_sort(turns, by_due);
}

/*
 * A process that is read steadily pays with its own pauses, and so never waits for the debts of others. A
 * first census of greenlets may cost any amount.
 */
static u64 due_time(const struct tasks *t, const struct target *target)
{
	const struct task_watch *watch = hashmap_find(&t->watches, &target->serial);
	bool is_steady = t->charges_from && watch->has_work && (watch->rounds || !watch->census.code_end);

	return is_steady ? watch->next_round : MAX(watch->next_round, budget_free_at(&t->budget));
}

void tasks_step(struct tasks *t, u64 now)
{
	if (now < t->due)
		return;

	u64 began = clock_read(CLOCK_THREAD_CPUTIME_ID);
	/* Apart, or a crowd of new processes would keep those with tasks from their rounds. */
	u64 on_work = 0;
	u64 on_others = 0;
	turn_vec turns = {0};

	list_turns(t, &turns);
	vec_for(turn, &turns) {
		u64 *spent = turn->has_work ? &on_work : &on_others;
		u64 before = began + on_work + on_others;

		if (due_time(t, turn->target) <= now && *spent < LONGEST_TURN) {
			do_round(t, turn->target, now, before);
			*spent += clock_read(CLOCK_THREAD_CPUTIME_ID) - before;
		}
	}
	budget_spend(&t->budget, now, now + clock_read(CLOCK_THREAD_CPUTIME_ID) - began);
	t->due = MAX(now + LONGEST_PAUSE / 10, budget_free_at(&t->budget));
	vec_for(turn, &turns)
		t->due = MIN(t->due, due_time(t, turn->target));
	vec_free(&turns);
}

void tasks_start(struct tasks *t, u64 now, bool charges)
{
	if (t->due == UINT64_MAX)
		return;
	hashmap_for(struct task_watch, watch, &t->watches)
		watch->next_round = 0;
	t->charges_from = charges ? now : 0;
	t->due = 0;
}

void tasks_stop(struct tasks *t, u64 now)
{
	u64 deadline = clock_read(CLOCK_THREAD_CPUTIME_ID) + LONGEST_LAST_TURN;
	turn_vec turns = {0};

	if (t->charges_from)
		list_turns(t, &turns);
	vec_for(turn, &turns) {
		if (clock_read(CLOCK_THREAD_CPUTIME_ID) < deadline)
			do_round(t, turn->target, now, clock_read(CLOCK_THREAD_CPUTIME_ID));
		else
			charge_unread(t, hashmap_put(&t->watches, &turn->target->serial), turn->target, now);
	}
	t->due = UINT64_MAX;
	t->charges_from = 0;
	vec_free(&turns);
}
