#include "sampler/sleepers.h"

#include "base/clock.h"
#include "sampler/wait_calls.h"

/* How long one call may keep the ring and the signals waiting. */
#define LONGEST_TURN (10 * NS_PER_MS)

static int list_threads(struct sleepers *s)
{
	int result = programs_list_threads(s->programs, &s->listed);
	SCOPED(remote_close) struct remote memory = REMOTE(0);
	byte_vec kinds = {0};

	s->waits.len = 0;
	vec_for(thread, &s->listed) {
		if (thread->pid != memory.pid) {
			remote_close(&memory);
			memory = REMOTE(thread->pid);
		}

		struct wait_clue clue = thread->on_cpu || thread->runnable || !thread->has_user_stack
		                                ? (struct wait_clue){WAIT_UNKNOWN, NO_DESCRIPTOR}
		                                : wait_clue_of(&memory, &thread->call);

		vec_push(&s->waits, (struct file_question){.descriptor = clue.descriptor});
		vec_push(&kinds, (u8)clue.kind);
	}
	programs_describe_files(s->programs, &s->listed, s->waits.items);
	for (size_t i = 0; i < kinds.len; i++)
		wait_refine(&s->waits.items[i].answer, kinds.items[i], s->listed.items[i].awaits_disk);
	vec_free(&kinds);
	return result;
}

static void read_thread(struct sleepers *s, struct thread_snapshot *thread, const struct wait_cause *cause)
{
	struct target *target = tracker_find(s->tracker, thread->pid, thread->time);
	u64 stack_start;

	if (!target || target->verdict != TARGET_WANTED || thread->on_cpu || !thread->left_at)
		return;
	if (target_main_runtime(target) && target_main_runtime(target)->check == RUNTIME_UNCHECKED)
		tracker_check(s->tracker, target, NULL);

	u64 watched = thread->time - thread->left_at;
	struct wait_event wait = {EVENT_WAIT,      thread->pid,
	                          thread->left_at, thread->age - MIN(thread->age, watched),
	                          thread->tid,     .cause = *cause};

	SCOPED(remote_close) struct remote memory = target_memory(target);

	if (!thread->runnable && thread->has_user_stack)
		wait.terms = wait_terms_of(&memory, &thread->call, thread->registers.value[ARCH_SP]);
	/* The records stand in for those that BPF would have sent then. */
	thread->time = thread->left_at;
	user_walk_thread(s->walker, target, thread, s->async, &s->record, &s->stack, &stack_start);
	/* What was read counts only if the thread has not run since. */
	if (programs_left_at(s->programs, thread->key) != thread->left_at)
		return;
	counters_add(&s->pipeline->profile->counters, COUNTER_TAKEN, 1);
	pipeline_take(s->pipeline, target, s->record.items, s->record.len,
	              (struct stack_copy){stack_start, s->stack.len, s->stack.items, NULL});
	pipeline_take(s->pipeline, target, &wait, sizeof(wait), (struct stack_copy){0});
}

/* Stack copies wait in the backlog for their tables, and it would drop those that it has no room for. */
bool sleepers_can_read(const struct sleepers *s)
{
	return s->listed.len && s->pipeline->backlog.stacks.bytes < BACKLOG_MAX_COPIES / 4;
}

void sleepers_read(struct sleepers *s)
{
	u64 deadline = clock_read(CLOCK_MONOTONIC) + LONGEST_TURN;

	while (sleepers_can_read(s) && clock_read(CLOCK_MONOTONIC) < deadline) {
		read_thread(s, &s->listed.items[s->next], &s->waits.items[s->next].answer);
		if (++s->next < s->listed.len)
			continue;
		vec_free(&s->listed);
		s->next = 0;
	}
}

int sleepers_start(struct sleepers *s, u64 now, struct error *error)
{
	int result = list_threads(s);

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
		list_threads(s);
	if (!has_young)
		s->skipped_walks = skipped;
}

void sleepers_free(struct sleepers *s)
{
	user_walker_free(s->walker);
	vec_free(&s->listed);
	vec_free(&s->waits);
	vec_free(&s->record);
	vec_free(&s->stack);
}

static void name_late(struct sleepers *s, const struct thread_times *times, u64 now)
{
	struct target *target = tracker_find_known(s->tracker, times->pid, now);
	u32 id = target ? owners_name_late(&s->pipeline->owners, target, times->tid, now) : 0;

	if (id)
		timesheet_rename(&s->pipeline->timesheet, times->tid, id);
}

void sleepers_report(struct sleepers *s, u64 now)
{
	times_vec all = {0};

	programs_thread_times(s->programs, &all);
	vec_for(times, &all) {
		name_late(s, times, now);
		timesheet_progress(&s->pipeline->timesheet, times, now);
	}
	vec_free(&all);
}

void sleepers_finish(struct sleepers *s, u64 now)
{
	times_vec all = {0};

	programs_thread_times(s->programs, &all);
	vec_for(times, &all) {
		struct resume_event last = {
		        .type = EVENT_RESUME, .ended = THREAD_ENDED, .time = now, .times = *times};
		struct target *target = tracker_find(s->tracker, times->pid, now);

		name_late(s, times, now);
		if (!times->left_at)
			last.times.running += now - MIN(times->counted_to, now);
		if (target)
			pipeline_take(s->pipeline, target, &last, sizeof(last), (struct stack_copy){0});
	}
	vec_free(&all);
}
