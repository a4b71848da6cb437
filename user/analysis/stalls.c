#include "analysis/stalls.h"

#include <math.h>

#include "analysis/idle.h"
#include "analysis/known_code.h"
#include "analysis/origin.h"
#include "analysis/reading.h"

#define MOST_RECENT 64
/* The parts of one block meet, but for the microseconds to which a capture rounds. */
#define SEAM (10 * NS_PER_US)
/* A collection that is off the CPU for longer than this counts as two. */
#define LONGEST_PAUSE (30 * NS_PER_MS)
/* A run of ticks is one collection if brief ones would so line up in fewer recordings than this. */
#define BY_CHANCE 0.01

/* Where a thread was, for some samples in a row. */
struct stay {
	u64 began, ended;
	u64 weight;
	u64 heaviest; /* The weight of the sample whose stack it has. */
	u32 place;
	u32 stack;
	u32 labels;
};

struct thread {
	struct stall block; /* These two are still going on. */
	struct stall collection;
	VEC(struct stay) recent;
	VEC(struct stall) unclaimed; /* They are listed unless a stall of the loop turns out to cover them. */
	u64 last_tick;
	u64 other_ticks;
	u64 entries; /* How many of those were followed at once by a tick in the collector. */
	u64 collections;
};

struct group {
	VEC(struct stall) longest;
	u64 dropped;
};

static const char *const loops[] = {"asyncio.base_events:run_forever",
                                    "asyncio.runners:run",
                                    "uvloop:run",
                                    ":uv_run",
                                    ":*uvloop*Loop*run_forever*",
                                    "gevent.hub:run",
                                    "eventlet.hubs.*:run",
                                    "eventlet.greenthread:main",
                                    "twisted.internet.*:mainLoop",
                                    "trio._core._run:run",
                                    "tornado.ioloop:start",
                                    NULL};

void stalls_init(struct stalls *stalls, struct dataset *dataset)
{
	*stalls = (struct stalls){dataset, HASHMAP(u32[2], struct thread),
	                          .groups = HASHMAP(u32[3], struct group)};
}

void stalls_free(struct stalls *stalls)
{
	hashmap_for(struct thread, thread, &stalls->threads) {
		vec_free(&thread->recent);
		vec_free(&thread->unclaimed);
	}
	hashmap_for(struct group, group, &stalls->groups)
		vec_free(&group->longest);
	hashmap_free(&stalls->threads);
	hashmap_free(&stalls->groups);
	vec_free(&stalls->found);
}

static struct thread *thread_of(struct stalls *s, u32 id)
{
	const struct profile_thread *thread = &s->dataset->profile.threads.items[id];

	return hashmap_put(&s->threads, (u32[]){thread->process, thread->tid});
}

static void keep(struct stalls *s, struct stall stall)
{
	struct group *group = hashmap_put(&s->groups, (u32[]){stall.kind, stall.stack, stall.labels});
	struct stall *shortest = group->longest.items;

	if (group->longest.len < STALL_MOST_ALIKE) {
		vec_push(&group->longest, stall);
		return;
	}
	vec_for(kept, &group->longest)
		shortest = kept->duration < shortest->duration ? kept : shortest;
	if (stall.duration > shortest->duration)
		*shortest = stall;
	group->dropped++;
}

static void close_stall(struct stalls *s, struct thread *thread, struct stall *open)
{
	if (open->duration >= STALL_LEAST && open->ticks != 1) {
		if (thread->unclaimed.len == MOST_RECENT) {
			keep(s, thread->unclaimed.items[0]);
			vec_remove(&thread->unclaimed, 0);
		}
		vec_push(&thread->unclaimed, *open);
	}
	*open = (struct stall){0};
}

static void follow_block(struct stalls *s, struct thread *thread, const struct sample *sample)
{
	struct stall *open = &thread->block;
	u64 began = sample->time - sample->weight;

	if (sample->waits || open->stack != sample->stack || began > open->began + open->duration + SEAM) {
		close_stall(s, thread, open);
		*open = (struct stall){began, .kind = STALL_BLOCK, sample->thread, sample->stack,
		                       sample->labels};
	}
	open->duration += sample->weight;
}

/* The outer part of a stack, down to the collector; 0 if that is not in it. */
static u32 collector_in(const struct profile *profile, u32 stack)
{
	while (stack && profile_leaf(profile, stack)->marker != MARKER_GC)
		stack = profile->stacks.items[stack].caller;
	return stack;
}

/* Only ticks tell of a collection, so its length is right to about a period. */
static void follow_collection(struct stalls *s, struct thread *thread, const struct sample *sample)
{
	u64 period = s->dataset->profile.info.period;
	u32 stack = collector_in(&s->dataset->profile, sample->stack);
	struct stall *open = &thread->collection;
	bool follows = sample->time <= thread->last_tick + MAX(3 * period, LONGEST_PAUSE);

	thread->last_tick = sample->time;
	thread->other_ticks += !stack;
	thread->entries += stack && !open->stack && follows;
	if (open->stack && (stack != open->stack || !follows))
		close_stall(s, thread, open);
	if (!stack)
		return;
	if (!open->stack) {
		*open = (struct stall){sample->time - period / 2, .kind = STALL_GC, sample->thread, stack};
		thread->collections++;
	}
	open->ticks++;
	open->duration = sample->time + period / 2 - MIN(open->began, sample->time);
}

static void note_stay(const struct profile *profile, struct thread *thread, const struct sample *sample)
{
	u32 place = profile_python_part(profile, sample->stack);

	if (!thread->recent.len || vec_last(&thread->recent).place != place) {
		if (thread->recent.len == MOST_RECENT)
			vec_remove(&thread->recent, 0);
		vec_push(&thread->recent, (struct stay){sample->time - sample->weight, .place = place});
	}

	struct stay *stay = &vec_last(&thread->recent);

	stay->ended = MAX(stay->ended, sample->time);
	stay->weight += sample->weight;
	if (sample->weight < stay->heaviest || (stay->stack && sample->state == STATE_RUNNABLE))
		return;
	stay->heaviest = sample->state == STATE_RUNNABLE ? 0 : sample->weight;
	stay->stack = sample->stack;
	stay->labels = sample->labels;
}

/* Whether an event loop runs the stack. Sets *in_mine if it has called my code. */
static bool is_in_loop(const struct profile *profile, u32 stack, bool *in_mine)
{
	*in_mine = false;
	for (; stack; stack = profile->stacks.items[stack].caller) {
		u32 frame = profile->stacks.items[stack].frame;

		if (profile->frames.items[frame].marker == MARKER_GREENLET ||
		    known_code_is_any(profile, frame, loops))
			return true;
		*in_mine |= origin_is_mine(profile, frame);
	}
	return false;
}

static u64 overlap(const struct stay *stay, u64 began, u64 ended)
{
	u64 from = MAX(stay->began, began);

	return MIN(MAX(MIN(stay->ended, ended), from) - from, stay->weight);
}

/* The stretch is put down to the line that had most of it. Any thread may use epoll, but only a loop stalls.
 */
static void add_stretch(struct stalls *s, struct thread *thread, const struct sample *sample)
{
	u64 began = sample->time - sample->weight;
	const struct stay *best = NULL;
	u64 most = 0;
	size_t kept = 0;
	bool in_mine;

	vec_for(stay, &thread->recent) {
		u64 sum = 0;

		vec_for(other, &thread->recent)
			sum += other->place == stay->place ? overlap(other, began, sample->time) : 0;
		if (sum > most && overlap(stay, began, sample->time)) {
			most = sum;
			best = stay;
		}
	}
	if (!best || !is_in_loop(&s->dataset->profile, best->stack, &in_mine))
		return;
	keep(s, (struct stall){began, sample->weight, .kind = STALL_LOOP, sample->thread,
	                       best->labels || !best->place || collector_in(&s->dataset->profile, best->stack)
	                               ? best->stack
	                               : best->place,
	                       best->labels});
	close_stall(s, thread, &thread->block);
	close_stall(s, thread, &thread->collection);
	vec_for(other, &thread->unclaimed)
		if (other->began + other->duration / 2 < began)
			thread->unclaimed.items[kept++] = *other;
	thread->unclaimed.len = kept;
}

void stalls_add(struct stalls *s, const struct sample *sample)
{
	const struct profile *profile = &s->dataset->profile;

	if (profile->threads.items[sample->thread].task)
		return;

	struct thread *thread = thread_of(s, sample->thread);
	const struct profile_stream *stream = &profile->streams.items[sample->stream];

	if (stream_is_stretches(stream)) {
		add_stretch(s, thread, sample);
		return;
	}
	if (sample->is_measured && sample->state == STATE_SLEEPING)
		follow_block(s, thread, sample);
	if (stream->period)
		follow_collection(s, thread, sample);
	if (profile->info.mode == MODE_WALL && (stream->period || sample->is_measured))
		note_stay(profile, thread, sample);
}

static bool is_by_chance(struct stalls *s, const struct stall *stall)
{
	const struct thread *thread = thread_of(s, stall->thread);
	double odds = ((double)thread->entries + 0.5) / ((double)thread->other_ticks + 2);

	return stall->kind == STALL_GC &&
	       (double)thread->collections * pow(odds, stall->ticks - 1) > BY_CHANCE;
}

/* A loop in its poll is idle, even while requests wait: that is their latency, and no stall. */
static bool is_idle(const struct profile *profile, const struct stall *stall, const struct hashmap *idle)
{
	bool in_mine;

	if (stall->kind != STALL_BLOCK)
		return false;
	return hashmap_find(idle, &stall->stack) ||
	       (strcmp(profile_string(profile, profile_label(profile, stall->labels, LABEL_WAIT)), "poll") ==
	                0 &&
	        is_in_loop(profile, stall->stack, &in_mine) && !in_mine);
}

static void list_idle_stacks(const struct dataset *dataset, struct hashmap *idle)
{
	byte_vec kinds = {0};

	idle_classify(dataset, &kinds);
	for (size_t i = 0; i < kinds.len; i++)
		if (kinds.items[i])
			hashmap_put(idle,
			            &(u32){lens_waiter(&dataset->profile, dataset->totals.items[i].stack)});
	vec_free(&kinds);
}

static u64 *count_of(struct hashmap *counts, const struct profile *profile, const struct stall *stall)
{
	return hashmap_put(counts, (u32[]){stall->kind, reading_charged_frame(profile, stall->stack)});
}

static int longest_first(const void *left, const void *right)
{
	const struct stall *a = left;
	const struct stall *b = right;

	return a->duration != b->duration ? COMPARE(b->duration, a->duration) : COMPARE(a->began, b->began);
}

void stalls_finish(struct stalls *s, const struct view_options *options)
{
	const struct profile *profile = &s->dataset->profile;
	SCOPED(hashmap_free) struct hashmap idle = HASHMAP(u32, bool);
	SCOPED(hashmap_free) struct hashmap counts = HASHMAP(u32[2], u64);

	hashmap_for(struct thread, thread, &s->threads) {
		close_stall(s, thread, &thread->block);
		close_stall(s, thread, &thread->collection);
		vec_for(stall, &thread->unclaimed)
			keep(s, *stall);
	}
	if (s->groups.len)
		list_idle_stacks(s->dataset, &idle);
	hashmap_for(struct group, group, &s->groups) {
		const struct stall *first = group->longest.items;
		size_t before = s->found.len;

		if (is_idle(profile, first, &idle) || !reading_in_focus(profile, options, first->stack))
			continue;
		vec_for(stall, &group->longest)
			if (!is_by_chance(s, stall))
				vec_push(&s->found, *stall);

		u64 count = s->found.len - before;

		count += count == STALL_MOST_ALIKE ? group->dropped : 0;
		*count_of(&counts, profile, first) += count;
		s->count += count;
	}
	vec_for(stall, &s->found)
		stall->alike = *count_of(&counts, profile, stall);
	vec_sort(&s->found, longest_first);
}

const char *stall_name(enum stall_kind kind)
{
	return kind == STALL_BLOCK ? "block" : kind == STALL_GC ? "gc" : "loop";
}
