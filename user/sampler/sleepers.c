#include "sampler/sleepers.h"

#include "base/clock.h"

/* How long one call may keep the ring and the signals waiting. */
#define LONGEST_TURN (10 * NS_PER_MS)

static void read_thread(struct sleepers *s, struct thread_snapshot *thread)
{
	struct target *target = tracker_find(s->tracker, thread->pid, thread->time);
	u64 stack_start;

	if (!target || target->verdict != TARGET_WANTED || thread->on_cpu || !thread->left_at)
		return;
	if (target_main_runtime(target) && target_main_runtime(target)->check == RUNTIME_UNCHECKED)
		tracker_check(s->tracker, target, NULL);
	/* The record stands in for the one that BPF would have sent then. */
	thread->time = thread->left_at;
	user_walk_thread(s->walker, target, thread, s->async, &s->record, &s->stack, &stack_start);
	/* What was read counts only if the thread has not run since. */
	if (programs_left_at(s->programs, thread->key) != thread->left_at)
		return;
	counters_add(&s->pipeline->profile->counters, COUNTER_TAKEN, 1);
	pipeline_take(s->pipeline, target, s->record.items, s->record.len,
	              (struct stack_copy){stack_start, s->stack.len, s->stack.items, NULL});
}

/* Stack copies wait in the backlog for their tables, and it would drop those that it has no room for. */
bool sleepers_can_read(const struct sleepers *s)
{
	return s->listed.len && backlog_bytes(&s->pipeline->backlog) < BACKLOG_MAX_COPIES / 4;
}

void sleepers_read(struct sleepers *s)
{
	u64 deadline = clock_read(CLOCK_MONOTONIC) + LONGEST_TURN;

	while (sleepers_can_read(s) && clock_read(CLOCK_MONOTONIC) < deadline) {
		read_thread(s, &s->listed.items[s->next++]);
		if (s->next < s->listed.len)
			continue;
		vec_free(&s->listed);
		s->next = 0;
	}
}

int sleepers_start(struct sleepers *s, u64 now, struct error *error)
{
	int result = programs_list_threads(s->programs, &s->listed);

	/* BPF has seen these leave since the start. */
	vec_for(thread, &s->listed)
		thread->on_cpu |= thread->left_at != now;
	sleepers_read(s);
	return result ? FAIL(error, -result, "cannot list threads through BPF: %s; run 'pyebpf doctor'",
	                     strerror(-result))
	              : 0;
}

void sleepers_sweep(struct sleepers *s, u64 now)
{
	u64 skipped = programs_skipped_walks(s->programs);
	times_vec all = {0};
	bool has_young = false;
	bool has_old = false;

	if (skipped == s->skipped_walks || s->listed.len)
		return;
	programs_thread_times(s->programs, &all);
	vec_for(times, &all)
		if (times->left_at && times->needs_stack)
			*(times->left_at + WORTH_READING_NS > now ? &has_young : &has_old) = true;
	vec_free(&all);
	if (has_old)
		programs_list_threads(s->programs, &s->listed);
	if (!has_young)
		s->skipped_walks = skipped;
}

void sleepers_free(struct sleepers *s)
{
	user_walker_free(s->walker);
	vec_free(&s->listed);
	vec_free(&s->record);
	vec_free(&s->stack);
}

void sleepers_report(struct sleepers *s, u64 now)
{
	times_vec all = {0};

	programs_thread_times(s->programs, &all);
	vec_for(times, &all)
		timesheet_progress(&s->pipeline->timesheet, times, now);
	vec_free(&all);
}

void sleepers_finish(struct sleepers *s, u64 now)
{
	times_vec all = {0};

	programs_thread_times(s->programs, &all);
	vec_for(times, &all) {
		struct resume_event last = {
		        .type = EVENT_RESUME, .ended = true, .time = now, .times = *times};
		struct target *target = tracker_find(s->tracker, times->pid, now);

		if (!times->left_at)
			last.times.running += now - MIN(times->counted_to, now);
		if (target)
			pipeline_take(s->pipeline, target, &last, sizeof(last), (struct stack_copy){0});
	}
	vec_free(&all);
}
