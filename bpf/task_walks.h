/*
 * --requests: a request that awaits is on no thread's stack, and may be over in milliseconds. So when a list
 * of tasks shows one that has come to a new await, its coroutines are walked there and then.
 */
#pragma once

#include "serving.h"

#define FIRST_AWAITS 4
/* The scheduler's lock may be held, so the walks after one glance stop after about this time. */
#define TASK_WALKS_NS 200000
#define TASK_EFFORT 512

/* Returns whether the task in py.await.future is due, and then notes that it has been walked. */
STEP(take_tasks_turn)
{
	struct glance *g = glance_of(w);
	__u64 index = g->next_task++;

	OPAQUE(index);
	if (index >= MAX_LISTED_TASKS)
		return 0;

	const struct listed_task *task = &g->list.tasks[index];
	__u64 key = mix(task_key(task_place(task->address), task->number), w->sample.pid);
	__u64 slot = key >> 32;

	OPAQUE(slot);

	struct task_note *note = &task_notes[slot & (TASK_NOTES - 1)];
	/* task_fut_waiter lies just before the coroutine. */
	__u64 waiter = task->has_started ? read_word(w, task->address + w->py.layout.task_coro - 8) : 0;

	/* A task with a name of its own has no number, and another may soon have its address. */
	if (note->key != key || (!task->number && note->list + 1 != g->list_number))
		*note = (struct task_note){.key = key, .since = g->now};
	note->list = g->list_number;
	if (!waiter || note->waiter == waiter || (note->walks >= FIRST_AWAITS && g->now < note->due))
		return 0;
	note->waiter = waiter;
	note->walks++;
	note->due = g->now + (g->now - note->since) / 2;
	w->py.await.future = task->address;
	return 1;
}

STEP(pass_over_task)
{
	struct glance *g = glance_of(w);

	g->has_task = g->next_task < g->walkable && RUN(take_tasks_turn, w);
	return !g->has_task && g->next_task < g->walkable;
}
REPEATED(pass_over_tasks, pass_over_task, MAX_LISTED_TASKS / 64 + 1)

/* After a glance. Sends the next task that is due, and returns whether there may be more. */
STEP(walk_next_task)
{
	const struct process_config *config = bpf_map_lookup_elem(&configs, &w->sample.pid);
	struct glance *g = glance_of(w);
	struct python_state *py = &w->py;
	__u64 began = bpf_ktime_get_ns();

	if (!config || began - g->now > TASK_WALKS_NS || !may_spend(g->tasks_paid_until, began))
		return 0;
	w->max_effort = 0;
	pass_over_tasks(w);
	if (!g->has_task)
		return 0;
	begin_sample(w, (const struct task_struct *)bpf_get_current_task(), bpf_get_smp_processor_id(),
	             w->sample.pid, workspace_of(w)->since, g->now);
	w->sample.event = NAMING_EVENT;
	w->sample.flags = SAMPLE_NO_USER_STACK;
	w->max_effort = TASK_EFFORT;
	py->salt = runtime_salt(w, config, 0);
	py->interp = FIELD64(w->tstate, py->layout.tstate_interp);
	salt_by_interpreter(w);
	py->walk_number++;
	begin_lone_chain(w);
	begin_awaits(w, py->await.future, read_word(w, py->await.future + py->layout.task_coro));
	if (python_steps(w))
		py->chain.end = END_TOO_DEEP;
	w->sample.chains[0] = py->chain;
	w->sample.chain_count = 1;
	RUN(send_sample, w);
	/* A loop that goes to sleep has time to spare. */
	if (g->at_call)
		began += (bpf_ktime_get_ns() - began) / 2;
	pay_for_naming(&g->tasks_paid_until, began);
	return 1;
}

#define TASKS_A_GLANCE 16

static __always_inline void walk_due_tasks(struct walk *w)
{
	ROLLED for (int i = 0; i < TASKS_A_GLANCE && glance_of(w)->walkable;
	            i++) if (!RUN(walk_next_task, w)) break;
}
