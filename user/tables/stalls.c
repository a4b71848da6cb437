#include "tables/stalls.h"

#include <math.h>

#include "known/code.h"
#include "reading/marks.h"
#include "reading/origin.h"
#include "tables/holdups.h"
#include "tables/waits.h"

#define MOST_RECENT 64
/* The parts of one block meet, but for the microseconds to which a capture rounds. */
#define SEAM (10 * NS_PER_US)
/* Or a timeout lies between them, after which the thread may have waited for the GIL or a CPU. */
#define LONGEST_BREAK NS_PER_S
/* Waits for the GIL are written once their holders are known, which is at most so much later. */
#define GIL_DELAY (7 * NS_PER_S)
/* A collection that sleeps for longer than this counts as two. */
#define LONGEST_PAUSE (30 * NS_PER_MS)
/* A run of ticks is one collection if brief ones would so line up in fewer recordings than this. */
#define BY_CHANCE 0.01

/* Where a thread was, for some samples in a row. */
struct stay {
	u64 began, ended;
	u64 weight;
	u64 slept_to;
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
	VEC(struct stall) unexplained; /* Stalls of its loop, until all waits for the GIL are in. */
	holdup_vec holdups;
	u64 last_tick;
	u64 other_ticks;
	u64 entries; /* How many of those were followed at once by a tick in the collector. */
	u64 collections;
};

struct group {
	VEC(struct stall) longest;
	u64 dropped;
};

void stalls_init(struct stalls *stalls)
{
	*stalls = (struct stalls){.threads = HASHMAP(u32[2], struct thread),
	                          .groups = HASHMAP(u32[4], struct group)};
}

void stalls_free(struct stalls *stalls)
{
	hashmap_for(struct thread, thread, &stalls->threads) {
		vec_free(&thread->recent);
		vec_free(&thread->unclaimed);
		vec_free(&thread->unexplained);
		vec_free(&thread->holdups);
	}
	hashmap_for(struct group, group, &stalls->groups)
		vec_free(&group->longest);
	hashmap_free(&stalls->threads);
	hashmap_free(&stalls->groups);
	vec_free(&stalls->found);
}

static struct thread *thread_of(struct stalls *s, u32 id)
{
	const struct profile_thread *thread = &s->profile->threads.items[id];

	return hashmap_put(&s->threads, (u32[]){thread->process, thread->tid});
}

static void keep(struct stalls *s, struct stall stall)
{
	struct group *group =
	        hashmap_put(&s->groups, (u32[]){stall.kind, stall.stack, stall.labels, stall.cause});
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

	if (sample->waits || open->stack != sample->stack ||
	    began > open->began + open->duration + (sample->labels ? LONGEST_BREAK : SEAM)) {
		close_stall(s, thread, open);
		*open = (struct stall){began, .kind = STALL_BLOCK, sample->thread, sample->stack,
		                       sample->labels};
	}
	open->duration = began > open->began + open->duration + SEAM ? sample->time - open->began
	                                                             : open->duration + sample->weight;
}

/* The outer part of a stack, down to the collector; 0 if that is not in it. */
static u32 collector_in(const struct profile *profile, u32 stack)
{
	while (stack && profile_leaf(profile, stack)->marker != MARKER_GC)
		stack = profile->stacks.items[stack].caller;
	return stack;
}

/*
 * Ticks tell of a collection, so its length is right to about a period of the thread's running. In wall mode,
 * so do the spans in which it was off the CPU.
 */
static void follow_collection(struct stalls *s, struct thread *thread, const struct sample *sample,
                              bool is_tick)
{
	u64 period = s->profile->info.period;
	u64 before = is_tick ? sample->held_up : sample->weight;
	u32 stack = collector_in(s->profile, sample->stack);
	struct stall *open = &thread->collection;
	bool follows = sample->time <= thread->last_tick + before + MAX(3 * period, LONGEST_PAUSE);
	/* Where the spans are not known, half of the wait for a CPU counts on each side. */
	u64 unplaced = s->profile->info.mode == MODE_WALL ? 0 : sample->held_up / 2;

	thread->last_tick = sample->time;
	thread->other_ticks += !stack;
	thread->entries += stack && !open->stack && follows;
	if (open->stack && (stack != open->stack || !follows)) {
		open->duration += follows ? unplaced : 0;
		close_stall(s, thread, open);
	}
	if (!stack)
		return;
	if (!open->stack) {
		*open = (struct stall){sample->time - period / 2 - (is_tick ? unplaced : before),
		                       .kind = STALL_GC, sample->thread, stack};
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
	if (sample->state == STATE_SLEEPING)
		stay->slept_to = MAX(stay->slept_to, sample->time);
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
		    known_is(profile, frame, KNOWN_LOOP))
			return true;
		*in_mine |= origin_is_mine(profile, frame);
	}
	return false;
}

static bool is_poll(const struct profile *profile, u32 labels)
{
	return strcmp(profile_string(profile, profile_label(profile, labels, LABEL_WAIT)), "poll") == 0;
}

/* Whether a loop waits there for events. It gets there through at most its own step and a selector's. */
static bool is_loops_own_wait(const struct profile *profile, const struct stay *stay)
{
	int python_frames = 0;

	for (u32 stack = is_poll(profile, stay->labels) ? stay->stack : 0; stack && python_frames <= 2;
	     stack = profile->stacks.items[stack].caller) {
		if (known_is(profile, profile->stacks.items[stack].frame, KNOWN_LOOP))
			return true;
		if (profile_leaf(profile, stack)->kind != FRAME_PYTHON)
			continue;
		/* Frames are not marked yet. */
		if (origin_of_path(profile_string(profile, profile_leaf(profile, stack)->file)) ==
		    ORIGIN_MINE)
			return false;
		python_frames++;
	}
	return false;
}

static u64 overlap(const struct stay *stay, u64 began, u64 ended)
{
	u64 from = MAX(stay->began, began);

	return MIN(MAX(MIN(stay->ended, ended), from) - from, stay->weight);
}

/* The stretch is put down to the line that had most of it. Any thread may poll, but only a loop stalls.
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

		/* The loop did come round, by a call that BPF did not take for its poll. */
		if (overlap(stay, began, MAX(MIN(stay->slept_to, sample->time), began)) > STALL_LEAST / 2 &&
		    is_loops_own_wait(s->profile, stay))
			return;
		vec_for(other, &thread->recent)
			sum += other->place == stay->place ? overlap(other, began, sample->time) : 0;
		if (sum > most && overlap(stay, began, sample->time)) {
			most = sum;
			best = stay;
		}
	}
	if (!best)
		vec_push(&thread->unexplained,
		         (struct stall){began, sample->weight, .kind = STALL_LOOP, sample->thread});
	if (!best || !is_in_loop(s->profile, best->stack, &in_mine))
		return;
	vec_push(&thread->unexplained,
	         (struct stall){began, sample->weight, .kind = STALL_LOOP, sample->thread,
	                        best->labels || !best->place || collector_in(s->profile, best->stack)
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

/* Where the loop's own work was too brief to be a stall, or was little of it, the line that ran is innocent.
 */
static void explain(struct stalls *s, const struct thread *thread, struct stall stall)
{
	struct holdup_sum held = holdups_between(&thread->holdups, stall.began, stall.began + stall.duration);
	u64 own = stall.duration - MIN(stall.duration, held.for_cpu + held.for_gil);
	bool is_innocent = (own < STALL_LEAST && 2 * own < stall.duration) || 4 * own < held.for_gil;
	bool in_mine;

	if (!stall.stack && (!is_innocent || !is_in_loop(s->profile, held.stack, &in_mine)))
		return;
	if (is_innocent) {
		stall.cause = held.for_gil >= held.for_cpu ? CAUSE_GIL : CAUSE_CPU;
		stall.stack = stall.cause == CAUSE_GIL ? held.holder : 0;
		stall.labels = 0;
	}
	keep(s, stall);
}

static void explain_until(struct stalls *s, struct thread *thread, u64 time)
{
	while (thread->unexplained.len &&
	       thread->unexplained.items->began + thread->unexplained.items->duration < time) {
		explain(s, thread, thread->unexplained.items[0]);
		vec_remove(&thread->unexplained, 0);
	}
}

void stalls_add(struct stalls *s, const struct dataset *dataset, const struct sample *sample)
{
	const struct profile *profile = s->profile = &dataset->profile;

	if (profile->threads.items[sample->thread].task)
		return;

	struct thread *thread = thread_of(s, sample->thread);
	const struct profile_stream *stream = &profile->streams.items[sample->stream];

	explain_until(s, thread, sample->time - MIN(sample->time, GIL_DELAY));
	if (profile->info.mode == MODE_WALL &&
	    (sample->state == STATE_RUNNABLE || sample->state == STATE_GIL_WAIT))
		holdups_add(&thread->holdups, profile, sample);
	if (stream_is_stretches(stream)) {
		add_stretch(s, thread, sample);
		return;
	}
	if (sample->is_measured && sample->state == STATE_SLEEPING)
		follow_block(s, thread, sample);
	if (stream->period || (sample->is_measured && profile->info.mode == MODE_WALL))
		follow_collection(s, thread, sample, stream->period);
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
	       (is_poll(profile, stall->labels) && is_in_loop(profile, stall->stack, &in_mine) && !in_mine);
}

static u64 *count_of(struct hashmap *counts, const struct profile *profile, const struct stall *stall)
{
	return hashmap_put(counts,
	                   (u32[]){stall->kind, marks_charged_frame(profile, stall->stack), stall->cause});
}

static int longest_first(const void *left, const void *right)
{
	const struct stall *a = left;
	const struct stall *b = right;

	return a->duration != b->duration ? COMPARE(b->duration, a->duration) : COMPARE(a->began, b->began);
}

void stalls_finish(struct stalls *s, const struct reading *reading)
{
	const struct profile *profile = s->profile = reading->profile;
	SCOPED(hashmap_free) struct hashmap idle = HASHMAP(u32, bool);
	SCOPED(hashmap_free) struct hashmap counts = HASHMAP(u32[3], u64);

	hashmap_for(struct thread, thread, &s->threads) {
		explain_until(s, thread, UINT64_MAX);
		close_stall(s, thread, &thread->block);
		close_stall(s, thread, &thread->collection);
		vec_for(stall, &thread->unclaimed)
			keep(s, *stall);
	}
	for (size_t i = 0; s->groups.len && i < reading->are_idle.len; i++)
		if (reading->are_idle.items[i])
			hashmap_put(&idle, &reading->dataset->totals.items[i].stack);
	hashmap_for(struct group, group, &s->groups) {
		const struct stall *first = group->longest.items;
		size_t before = s->found.len;

		if (is_idle(profile, first, &idle) || !marks_in_focus(profile, &reading->view, first->stack))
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

const char *stall_wait(const struct profile *profile, const struct stall *stall)
{
	if (stall->cause)
		return stall->cause == CAUSE_GIL ? WAIT_FOR_GIL : WAIT_FOR_CPU;
	return profile_string(profile, profile_label(profile, stall->labels, LABEL_WAIT));
}

char *stall_describe(const struct profile *profile, const struct stall *stall)
{
	SCOPED(mem_release) char *wait = waits_describe_labels(profile, stall->labels);

	if (stall->cause == CAUSE_CPU)
		return mem_string("event loop held up: no CPU was free");
	if (stall->cause == CAUSE_GIL)
		return mem_string("event loop held up: another thread held the GIL");
	if (stall->kind == STALL_GC)
		return mem_string("garbage collection");
	return mem_format("%s%s%s", stall->kind == STALL_LOOP ? "event loop held up" : "blocked",
	                  wait ? ": " : "", wait ? wait : "");
}
