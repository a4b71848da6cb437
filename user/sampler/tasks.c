#include "sampler/tasks.h"

#include <sys/random.h>

#include "base/clock.h"
#include "python/asyncio.h"

#define BUDGET ((struct budget){.parts = 28, .burst = 10 * NS_PER_MS})
#define MAX_LISTED 250000
/* A round reads so many, or this share of all if that is more: listing them costs about as much. */
#define READ_A_ROUND 64
#define READ_ONE_IN 64
#define MOST_READ 512
#define SHORTEST_PERIOD (2 * NS_PER_MS)
/* How soon a process is looked at again, if nothing is charged to it. */
#define SHORTEST_PAUSE (10 * NS_PER_MS)
#define LONGEST_PAUSE (500 * NS_PER_MS)
/* How long one call may keep the ring and the signals waiting. */
#define LONGEST_TURN (10 * NS_PER_MS)

struct round {
	u64 now;
	u64 span; /* What it stands for; 0 if it only learns routes. */
	u32 owner;
};

void tasks_init(struct tasks *t, struct pipeline *pipeline, bool enabled, sample_fn *visit, void *context)
{
	*t = (struct tasks){.pipeline = pipeline,
	                    .watches = HASHMAP(u64, struct task_watch),
	                    .budget = BUDGET,
	                    .due = enabled ? 0 : UINT64_MAX,
	                    .visit = visit,
	                    .context = context};
	if (getrandom(t->random, sizeof(t->random), GRND_NONBLOCK) < 0)
		t->random[0] = 1;
}

static void free_watch(struct task_watch *watch)
{
	vec_free(&watch->likely);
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

static void find_greenlet_code(const struct target *target, struct greenlet_census *census)
{
	vec_for(mapping, &target->space.live) {
		if (!census->code_end && mapping->module && module_is_greenlet(mapping->module)) {
			census->code_start = mapping->start;
			census->code_end = mapping->end;
		}
	}
}

struct task_watch *tasks_open(struct tasks *t, struct target *target)
{
	const struct runtime *main = target_main_runtime(target);

	if (target->died || target->verdict != TARGET_WANTED || !main)
		return NULL;
	if (main->check == RUNTIME_UNCHECKED)
		tracker_check(t->pipeline->tracker, target, NULL);
	if (main->check != RUNTIME_MATCHES)
		return NULL;

	struct runtime *runtime = target_runtime(target, main->walk.code_type);
	struct task_watch *watch = hashmap_put(&t->watches, &target->serial);

	if (!t->reader.walker)
		suspended_init(&t->reader, &t->pipeline->resolver);
	suspended_open(&t->reader, target, runtime, &watch->likely);
	if (asyncio_find(runtime, &t->reader.py)) {
		suspended_open(&t->reader, target, runtime, &watch->likely);
		tell_bpf(t, target);
	}
	watch->likely.len = 0;
	find_greenlet_code(target, &watch->census);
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

void tasks_list_asyncio(struct tasks *t, struct task_watch *watch)
{
	t->listed.len = 0;
	if (asyncio_is_found(t->reader.runtime))
		asyncio_list(t->reader.runtime, &t->reader.py, MAX_LISTED, &t->listed);
	if (t->listed.len == MAX_LISTED)
		warn(t, watch, "has 250,000 tasks or more; the rest are left out");
}

void tasks_list_greenlets(struct tasks *t, struct task_watch *watch, bool is_thorough)
{
	struct greenlet_census *census = &watch->census;
	bool is_complete;

	t->listed.len = 0;
	if (!census->code_end)
		return;
	do
		is_complete = greenlet_census_step(census, &t->reader.py);
	while (is_thorough && !is_complete);
	if (is_complete && !census->has_seen_pools && t->reader.memory.fd >= 0 &&
	    remote_word(&t->reader.memory, census->code_start))
		warn(t, watch,
		     "may have parked greenlets, which cannot be found: it does not use CPython's allocator "
		     "of small "
		     "blocks (it is free-threaded, or PYTHONMALLOC is set)");
	greenlets_list(census, &t->reader.py, &t->listed);
}

static u32 push_marker(struct profile *profile, u32 stack, enum marker_kind kind)
{
	return profile_add_stack(profile, stack, profile_add_marker(profile, kind, NULL));
}

static void charge(struct tasks *t, const struct round *round, u32 stack, u64 weight)
{
	struct profile *profile = t->pipeline->profile;

	t->visit(t->context, &(struct sample){.time = round->now + profile->info.clock_offset,
	                                      .weight = weight,
	                                      .thread = round->owner,
	                                      .stack = stack,
	                                      .stream = profile_add_awaits(profile),
	                                      .state = STATE_SLEEPING});
}

static void read_listed(struct tasks *t, struct task_watch *watch, const struct round *round,
                        enum stack_owner owner)
{
	struct profile *profile = t->pipeline->profile;
	struct suspended *reader = &t->reader;
	size_t count = t->listed.len;
	size_t wanted = MIN(count, MIN(MAX(READ_A_ROUND, count / READ_ONE_IN), MOST_READ));
	SCOPED(hashmap_free) struct hashmap seen = HASHMAP(u32, u64);
	u32 base = count && round->span ? push_marker(profile, 0, MARKER_AWAITING) : 0;

	if (!wanted)
		return;
	base = base && owner == OWNER_GREENLET ? push_marker(profile, base, MARKER_GREENLET) : base;
	for (size_t i = 0; i < wanted && wanted < count; i++) {
		u64 *drawn = &t->listed.items[i + (size_t)nrand48(t->random) % (count - i)];
		u64 entry = *drawn;

		*drawn = t->listed.items[i];
		t->listed.items[i] = entry;
	}
	for (size_t first = 0; first < wanted; first += READ_A_ROUND) {
		size_t batch = MIN(wanted - first, READ_A_ROUND);

		if (first)
			remote_refresh(&reader->memory);
		suspended_read(reader, owner, t->listed.items + first, batch, round->span);
		for (const struct suspended_stack *stack = reader->stacks.items;
		     stack < reader->stacks.items + batch; stack++)
			if (round->span && stack->how >= SUSPENSION_WAITS)
				++*(u64 *)hashmap_put(&seen,
				                      (u32[]){suspended_resolve(reader, stack, base).stack});
	}
	if (count <= 3UL * READ_A_ROUND)
		vec_append(&watch->likely, reader->first_blocks.items, reader->first_blocks.len);
	hashmap_for(u64, times, &seen)
		charge(t, round, *(const u32 *)hashmap_key(&seen, times),
		       round->span * *times * count / wanted);
}

static u32 owner_of(struct tasks *t, struct target *target, u64 now)
{
	struct profile *profile = t->pipeline->profile;
	u32 thread = owners_thread(&t->pipeline->owners, target, target->pid, now);
	struct profile_thread owner = profile->threads.items[thread];

	owner.task = profile_add_string(profile, "awaiting");
	return profile_add_thread(profile, owner);
}

static void do_round(struct tasks *t, struct target *target, u64 now)
{
	if (!tasks_open(t, target)) {
		((struct task_watch *)hashmap_put(&t->watches, &target->serial))->next_round =
		        now + SHORTEST_PAUSE;
		return;
	}

	struct task_watch *watch = hashmap_put(&t->watches, &target->serial);
	struct runtime *runtime = t->reader.runtime;
	struct round round = {now, t->charges && watch->has_work ? now - watch->last_round : 0, 0};
	u64 period = MAX(t->pipeline->profile->info.period, SHORTEST_PERIOD);

	if (round.span)
		round.owner = owner_of(t, target, now);
	if (round.span || runtime->tasks.lacks_route || !watch->has_work) {
		runtime->tasks.lacks_route = false;
		tasks_list_asyncio(t, watch);
		read_listed(t, watch, &round, OWNER_TASK);
	}
	if (round.span) {
		tasks_list_greenlets(t, watch, !watch->census.has_seen_pools && !watch->has_warned);
		read_listed(t, watch, &round, OWNER_GREENLET);
	}
	watch->has_work = asyncio_is_found(runtime) || watch->census.code_end;
	/* A process that is still mapping files is probably still importing. */
	watch->pause = watch->has_work || target->mapped_at > watch->last_round
	                       ? SHORTEST_PAUSE
	                       : MIN(MAX(watch->pause + watch->pause / 8, SHORTEST_PAUSE), LONGEST_PAUSE);
	watch->last_round = now;
	watch->next_round =
	        now + (t->charges && watch->has_work ? period / 2 + (u64)nrand48(t->random) % period
	                                             : watch->pause);
	tasks_close(t);
}

struct turn {
	u64 due;
	struct target *target;
};

typedef VEC(struct turn) turn_vec;

static int by_due(const void *a, const void *b)
{
	return COMPARE(((const struct turn *)a)->due, ((const struct turn *)b)->due);
}

/* The processes that may have a round, with the most overdue first. Those that have ended are forgotten. */
static void list_turns(struct tasks *t, turn_vec *turns)
{
	address_vec ended = {0};

	tracker_for(target, t->pipeline->tracker) {
		if (target->died || target->verdict != TARGET_WANTED || !target->runtimes.len)
			continue;

		struct task_watch *watch = hashmap_put(&t->watches, &target->serial);

		watch->is_listed = true;
		vec_push(turns, (struct turn){watch->next_round, target});
	}
	hashmap_for(struct task_watch, watch, &t->watches) {
		if (!watch->is_listed) {
			free_watch(watch);
			vec_push(&ended, *(const u64 *)hashmap_key(&t->watches, watch));
		}
		watch->is_listed = false;
	}
	vec_for(serial, &ended)
		hashmap_remove(&t->watches, serial);
	vec_free(&ended);
	vec_sort(turns, by_due);
}

void tasks_step(struct tasks *t, u64 now)
{
	if (now < t->due)
		return;

	u64 began = clock_read(CLOCK_THREAD_CPUTIME_ID);
	u64 spent = 0;
	turn_vec turns = {0};

	list_turns(t, &turns);
	t->due = now + LONGEST_PAUSE / 10;
	vec_for(turn, &turns) {
		if (turn->due <= now && spent < LONGEST_TURN) {
			do_round(t, turn->target, now);
			turn->due = ((struct task_watch *)hashmap_put(&t->watches, &turn->target->serial))
			                    ->next_round;
			spent = clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
		}
		t->due = MIN(t->due, turn->due);
	}
	budget_spend(&t->budget, now, now + clock_read(CLOCK_THREAD_CPUTIME_ID) - began);
	t->due = MAX(t->due, budget_free_at(&t->budget));
	vec_free(&turns);
}

void tasks_start(struct tasks *t, u64 now, bool charges)
{
	if (t->due == UINT64_MAX)
		return;
	hashmap_for(struct task_watch, watch, &t->watches) {
		watch->last_round = now;
		watch->next_round = 0;
	}
	t->charges = charges;
	t->due = 0;
}

void tasks_stop(struct tasks *t, u64 now)
{
	turn_vec turns = {0};

	if (t->charges)
		list_turns(t, &turns);
	vec_for(turn, &turns)
		do_round(t, turn->target, now);
	t->due = UINT64_MAX;
	t->charges = false;
	vec_free(&turns);
}
