#include "sampler/sleepers.h"

#define WORTH_READING (10 * NS_PER_MS)

struct reading {
	struct target *target;
	u64 left_at;
	byte_vec record;
	byte_vec stack;
	u64 stack_start;
};

static void read_thread(struct sleepers *s, struct thread_snapshot *thread, struct reading *reading)
{
	reading->target = tracker_find(s->tracker, thread->pid, thread->time);
	if (!reading->target || reading->target->verdict != TARGET_WANTED) {
		reading->target = NULL;
		return;
	}
	tracker_check(s->tracker, reading->target, NULL);
	/* The record stands in for the one that BPF would have sent then. */
	thread->time = thread->left_at;
	user_walk_thread(s->walker, reading->target, thread, s->async, &reading->record, &reading->stack,
	                 &reading->stack_start);
}

/* `readings` maps each wanted tid to a struct reading that has its left_at. */
static void read_stacks(struct sleepers *s, snapshot_vec *threads, struct hashmap *readings)
{
	times_vec after = {0};

	vec_for(thread, threads) {
		struct reading *reading = hashmap_find(readings, &thread->tid);

		if (reading && reading->left_at == thread->left_at && !thread->on_cpu && !reading->target)
			read_thread(s, thread, reading);
	}
	/* What was read counts only if the thread has not run since. */
	programs_thread_times(s->programs, &after);
	vec_for(times, &after) {
		const struct reading *reading = hashmap_find(readings, &times->tid);

		if (!reading || !reading->target || reading->left_at != times->left_at)
			continue;
		counters_add(&s->pipeline->profile->counters, COUNTER_TAKEN, 1);
		pipeline_take(s->pipeline, reading->target, reading->record.items, reading->record.len,
		              (struct stack_copy){reading->stack_start, reading->stack.len,
		                                  reading->stack.items, NULL});
	}
	hashmap_for(struct reading, reading, readings) {
		vec_free(&reading->record);
		vec_free(&reading->stack);
	}
	vec_free(&after);
}

int sleepers_start(struct sleepers *s, u64 now, struct error *error)
{
	/* In batches, so that one thread's reading is soon checked, and few stack copies exist at once. */
	const size_t batch = 256;
	SCOPED(hashmap_free) struct hashmap readings = HASHMAP(u32, struct reading);
	snapshot_vec threads = {0};
	int result = programs_list_threads(s->programs, &threads);

	vec_for(thread, &threads) {
		if (thread->left_at == now)
			((struct reading *)hashmap_put(&readings, &thread->tid))->left_at = now;
		if (readings.len < batch && thread != &vec_last(&threads))
			continue;
		read_stacks(s, &threads, &readings);
		hashmap_free(&readings);
		backlog_retry(&s->pipeline->backlog, false);
	}
	vec_free(&threads);
	return result ? FAIL(error, -result, "cannot list threads through BPF: %s; run 'pyebpf doctor'",
	                     strerror(-result))
	              : 0;
}

bool sleepers_sweep(struct sleepers *s)
{
	SCOPED(hashmap_free) struct hashmap readings = HASHMAP(u32, struct reading);
	snapshot_vec threads = {0};
	times_vec all = {0};
	bool more = false;

	programs_thread_times(s->programs, &all);
	vec_for(times, &all) {
		if (!times->left_at || times->walked)
			continue;
		if (times->left_at + WORTH_READING > s->tracker->now)
			more = true;
		else if (timesheet_wants_stack(&s->pipeline->timesheet, times))
			((struct reading *)hashmap_put(&readings, &times->tid))->left_at = times->left_at;
	}
	if (readings.len && programs_list_threads(s->programs, &threads) == 0)
		read_stacks(s, &threads, &readings);
	vec_free(&threads);
	vec_free(&all);
	return more;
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
