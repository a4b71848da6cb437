#include "reading/idle.h"

#include "base/text.h"
#include "known/code.h"
#include "reading/origin.h"

/* What a stack alone says. */
enum finding {
	AT_WORK,
	AWAITS_WORK,
	/* My code runs a loop until a coroutine ends. That may be a server, or a request that is slow. */
	IN_OWN_LOOP,
	/* Neither my code nor a known service is in it. */
	IN_LIBRARY,
	WITHOUT_PYTHON,
};

/* The frames that count, which are those beneath the innermost service. */
struct survey {
	id_vec python; /* With the markers of tasks. */
	bool in_service;
	bool has_mine;
	bool serves;
	bool is_cut;
};

static void survey_stack(const struct profile *profile, u32 stack, struct survey *survey)
{
	id_vec frames = {0};

	profile_unfold(profile, stack, &frames);
	vec_for(id, &frames) {
		const struct profile_frame *frame = &profile->frames.items[*id];

		/* A marker without an object stands for Python frames, which might have said otherwise. */
		survey->is_cut = frame->kind != FRAME_PYTHON &&
		                 (survey->is_cut || (frame->flags & FRAME_CUT && !frame->object));
		if (frame->kind == FRAME_PYTHON || frame->marker == MARKER_TASK)
			vec_push(&survey->python, *id);
		if (frame->kind == FRAME_MARKER || frame->kind == FRAME_KERNEL)
			continue;
		/* A request may run an event loop of its own. */
		if (known_is(profile, *id, KNOWN_SERVICE) ||
		    (!survey->serves && known_is(profile, *id, KNOWN_LOOP)))
			*survey = (struct survey){survey->python, .in_service = true};
		/* A forked worker has its parent's frames too. */
		else if (known_is(profile, *id, KNOWN_FORKS))
			*survey = (struct survey){.python = survey->python};
		survey->has_mine |= origin_is_mine(profile, *id);
		survey->serves |=
		        (survey->in_service && survey->has_mine) || known_is(profile, *id, KNOWN_DISPATCH) ||
		        known_is(profile, *id, KNOWN_SERVES) || known_is(profile, *id, KNOWN_JOB_LOOP);
	}
	vec_free(&frames);
}

/* Whether the innermost code outside asyncio is mine, and waits for one coroutine. */
static bool is_own_loop(const struct profile *profile, const id_vec *python)
{
	bool until = false;

	for (size_t i = python->len; i--;) {
		u32 frame = python->items[i];

		if (!known_is(profile, frame, KNOWN_LOOP_PART))
			return until && origin_is_mine(profile, frame);
		until |= known_is(profile, frame, KNOWN_UNTIL_COMPLETE);
	}
	return false;
}

/* Whether a pool's loop, or a thread's or task's own function, itself waits for the next item of a queue. */
static bool takes_next_item(const struct profile *profile, u32 stack, const id_vec *python, bool awaits_lock)
{
	size_t at = python->len - 1;

	while (at && known_is(profile, python->items[at], KNOWN_PLUMBING))
		at--;

	bool calls_python = at + 1 < python->len;
	bool gets = calls_python ? known_is(profile, python->items[at + 1], KNOWN_QUEUE_GET)
	                         : known_in_stack(profile, stack, KNOWN_NATIVE_QUEUE_GET);

	/* SimpleQueue is written in C, and a stripped interpreter may not name its method. */
	if (known_is(profile, python->items[at], KNOWN_JOB_LOOP))
		return gets || (!calls_python && awaits_lock);
	return gets && at &&
	       (known_is(profile, python->items[at - 1], KNOWN_THREAD_START) ||
	        profile->frames.items[python->items[at - 1]].marker == MARKER_TASK);
}

static enum finding judge_survey(const struct profile *profile, u32 stack, const struct survey *survey,
                                 bool awaits_lock)
{
	if (survey->is_cut)
		return AT_WORK;
	if (!survey->serves && known_in_stack(profile, stack, KNOWN_ACCEPT))
		return AWAITS_WORK;
	if (!survey->python.len)
		return survey->in_service ? AWAITS_WORK : WITHOUT_PYTHON;
	if (takes_next_item(profile, stack, &survey->python, awaits_lock))
		return AWAITS_WORK;
	if (survey->has_mine || survey->serves)
		return AT_WORK;
	if (!survey->in_service)
		return IN_LIBRARY;
	return is_own_loop(profile, &survey->python) ? IN_OWN_LOOP : AWAITS_WORK;
}

static enum finding judge_stack(struct idle_judge *judge, u32 stack, bool awaits_lock)
{
	const struct profile *profile = &judge->dataset->profile;
	u8 *known = hashmap_put(&judge->stacks, (u32[]){stack, awaits_lock});
	struct survey survey = {0};

	if (!*known) {
		survey_stack(profile, stack, &survey);
		*known = 1 + judge_survey(profile, stack, &survey, awaits_lock);
		vec_free(&survey.python);
	}
	return *known - 1;
}

static u32 pid_of(const struct profile *profile, u32 thread)
{
	return profile->processes.items[profile->threads.items[thread].process].pid;
}

/*
 * Whether the stack shows that the thread's loop has something to do: it runs a coroutine of mine, or it is
 * the main thread at other work, and so entered or left the loop while it was recorded.
 */
static bool shows_work(const struct profile *profile, const struct total *total)
{
	bool in_mine = false;

	for (u32 at = total->stack; at; at = profile->stacks.items[at].caller) {
		u32 frame = profile->stacks.items[at].frame;

		if (known_is(profile, frame, KNOWN_UNTIL_COMPLETE))
			return in_mine;
		in_mine |= origin_is_mine(profile, frame);
	}
	return profile->threads.items[total->thread].tid == pid_of(profile, total->thread);
}

static bool loop_has_work(struct idle_judge *judge, u32 tid)
{
	const struct profile *profile = &judge->dataset->profile;
	const bool *known = hashmap_find(&judge->loops, &tid);
	bool works = false;

	if (known)
		return *known;
	vec_for(total, &judge->dataset->totals)
		works = works ||
		        (profile->threads.items[total->thread].tid == tid && shows_work(profile, total));
	return *(bool *)hashmap_put(&judge->loops, &tid) = works;
}

static void note_if_understood(struct idle_judge *judge, const struct total *total)
{
	const struct profile *profile = &judge->dataset->profile;
	u32 pid = pid_of(profile, total->thread);

	if (hashmap_find(&judge->understood, &pid))
		return;
	for (u32 at = total->stack; at; at = profile->stacks.items[at].caller) {
		u32 frame = profile->stacks.items[at].frame;

		if (origin_is_mine(profile, frame) || known_is(profile, frame, KNOWN_SERVICE))
			hashmap_put(&judge->understood, &pid);
	}
}

static void prepare(struct idle_judge *judge)
{
	judge->stacks = HASHMAP(u32[2], u8);
	judge->understood = HASHMAP(u32, bool);
	judge->loops = HASHMAP(u32, bool);
	vec_for(total, &judge->dataset->totals)
		note_if_understood(judge, total);
	vec_for(total, &judge->dataset->awaited.totals)
		note_if_understood(judge, total);
}

void idle_judge_free(struct idle_judge *judge)
{
	hashmap_free(&judge->stacks);
	hashmap_free(&judge->understood);
	hashmap_free(&judge->loops);
}

bool idle_is(struct idle_judge *judge, const struct total *total)
{
	const struct profile *profile = &judge->dataset->profile;

	if (total->state != STATE_SLEEPING || profile_label(profile, total->labels, LABEL_ENDPOINT))
		return false;
	if (!judge->stacks.key_size)
		prepare(judge);

	const struct profile_thread *thread = &profile->threads.items[total->thread];
	const char *wait = profile_string(profile, profile_label(profile, total->labels, LABEL_WAIT));
	u32 pid = pid_of(profile, total->thread);
	bool is_helper = thread->tid != pid && !thread->task;
	bool rests = text_matches_any(wait, (const char *[]){"lock", "sleep", "poll", NULL});

	if (strcmp(wait, "disk") == 0)
		return false;
	switch (judge_stack(judge, total->stack, !*wait || strcmp(wait, "lock") == 0)) {
	case AWAITS_WORK:
		return true;
	case IN_OWN_LOOP:
		return !loop_has_work(judge, thread->tid);
	case IN_LIBRARY:
		return hashmap_find(&judge->understood, &pid) || (is_helper && rests);
	case WITHOUT_PYTHON:
		/* A shell that has started the service. */
		if (strcmp(wait, "child") == 0)
			return true;
		return is_helper && profile->processes.items[thread->process].python &&
		       (rests || known_in_stack(profile, total->stack, KNOWN_PARK)) &&
		       !known_in_stack(profile, total->stack, KNOWN_NATIVE_LOCK);
	default:
		return false;
	}
}

char *idle_owner(const struct profile *profile, u32 stack)
{
	u32 of_stdlib = 0;

	for (; stack; stack = profile->stacks.items[stack].caller) {
		u32 id = profile->stacks.items[stack].frame;
		const struct profile_frame *frame = &profile->frames.items[id];

		if (origin_of(frame) == ORIGIN_LIBRARY)
			return origin_package(profile_string(profile, frame->file));
		if (origin_of(frame) == ORIGIN_MINE && !of_stdlib)
			return mem_string(profile_string(profile, frame->name));
		if (frame->kind == FRAME_PYTHON && !of_stdlib && !known_is(profile, id, KNOWN_PLUMBING))
			of_stdlib = frame->file;
	}
	return of_stdlib ? origin_package(profile_string(profile, of_stdlib)) : mem_string("native threads");
}
