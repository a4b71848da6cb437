/*
 * A pool's thread works for some Python thread, which as a rule sleeps meanwhile and so gets no tick. But the
 * two share their memory, so at the pool's tick we can walk the others from the registers that they saved.
 * Each block is walked once; after that a census says that the thread is still there.
 */
#pragma once

#include "sample.h"

#define SELDOM_ODDS 32

static __always_inline struct pool_note *note_of(__u32 tid)
{
	__u64 index = tid;

	OPAQUE(index);

	struct pool_note *note = &pool_notes[index & (POOL_NOTES - 1)];

	if (note->tid != tid)
		*note = (struct pool_note){.tid = tid};
	return note;
}

/* After a walk: whether it was of a Python process's thread that has no Python frames. */
static __always_inline bool is_native_thread(const struct walk *w)
{
	const struct process_config *config = bpf_map_lookup_elem(&configs, &w->sample.pid);

	return config && config->runtime_count && !w->sample.python_entries &&
	       w->sample.pid != w->sample.tid &&
	       !(w->sample.flags & (SAMPLE_NO_CONFIG | SAMPLE_NO_USER_STACK));
}

/* After a tick's walk. However many threads a pool has, a process gets about two looks in a period. */
STEP(wants_look)
{
	bool is_native = !w->sample.python_entries && is_native_thread(w);

	note_of(w->sample.tid)->role = is_native ? POOL_NATIVE : POOL_NONE;

	struct pool_note *leader = note_of(w->sample.pid);

	if (!is_native && leader->role != POOL_WORKER &&
	    (leader->role != POOL_SELDOM || bpf_get_prandom_u32() % SELDOM_ODDS))
		return 0;

	__u32 now = w->sample.time >> 10;
	__u32 gap = settings.period / 2 > LEAST_LOOK_GAP_NS ? settings.period / 2 : LEAST_LOOK_GAP_NS;

	if (now - leader->looked_at < gap >> 10)
		return 0;
	leader->looked_at = now;
	return 1;
}

/* Changes when the thread has run; 0 while it does. */
static __always_inline __u32 block_number(const struct task_struct *task, __u64 now)
{
	if (is_on_cpu(task))
		return 0;
	return (__u32)(BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw) + (now >> RESEND_SHIFT << 20))
	               << 1 |
	       1;
}

static __always_inline void enter_in_census(struct census_event *census, __u32 tid)
{
	__u64 count = census->count;

	OPAQUE(count);
	if (count < MAX_CENSUS) {
		census->tids[count] = tid;
		census->count = count + 1;
	}
}

/* Of the threads that have moved, each is as likely to be chosen as any other. */
STEP(meet_thread)
{
	struct look *look = &workspace_of(w)->look;

	if (look->node == look->head || !look->node)
		return 0;

	const struct task_struct *task =
	        (const struct task_struct *)(look->node -
	                                     bpf_core_field_offset(struct task_struct, thread_node));
	__u32 tid = thread_id(task);
	const struct pool_note *note = note_of(tid);
	__u32 block = note->role == POOL_NATIVE ? 0 : block_number(task, look->census.time);

	look->node = (__u64)BPF_CORE_READ(task, thread_node.next);
	if (!block)
		return 1;
	if (block == note->sent_as) {
		enter_in_census(&look->census, tid);
		return 1;
	}

	__u64 place = look->moved++;

	if (place >= BYSTANDERS_A_LOOK)
		place = bpf_get_prandom_u32() % look->moved;
	OPAQUE(place);
	if (place < BYSTANDERS_A_LOOK)
		look->chosen[place] = (__u64)task;
	return 1;
}
REPEATED(meet_threads, meet_thread, MAX_CENSUS / 64)

/* Takes the next chosen thread's registers. Each thread has them at the same place in its kernel stack. */
STEP(begin_bystander)
{
	const struct task_struct *current = (const struct task_struct *)bpf_get_current_task();
	struct workspace *space = workspace_of(w);
	struct look *look = &space->look;
	__u64 place = --look->moved;

	OPAQUE(place);
	if (place >= BYSTANDERS_A_LOOK)
		return 0;

	const struct task_struct *task = (const struct task_struct *)look->chosen[place];
	__u64 offset = as_number(w, OWN_REGISTERS(current)) - (__u64)BPF_CORE_READ(current, stack);

	look->task = (__u64)task;
	look->block = block_number(task, look->census.time);
	begin_sample(w, task, w->sample.cpu, w->sample.pid, space->since, bpf_ktime_get_ns());
	w->sample.flags = SAMPLE_BYSTANDER;
	bpf_core_read(w->sample.comm, sizeof(w->sample.comm), &task->comm);
	return look->block && BPF_CORE_READ(task, mm) == BPF_CORE_READ(current, mm) && has_user_stack(task) &&
	       !bpf_probe_read_kernel(&space->saved, sizeof(space->saved),
	                              (const char *)BPF_CORE_READ(task, stack) + offset) &&
	       is_native_user(&space->saved);
}

/* What was read counts only if the thread has not run meanwhile. */
STEP(finish_bystander)
{
	struct look *look = &workspace_of(w)->look;

	if (block_number((const struct task_struct *)look->task, look->census.time) != look->block)
		return 0;

	struct pool_note *note = note_of(w->sample.tid);

	if (is_native_thread(w))
		note->role = POOL_NATIVE;
	else if (RUN(send_sample, w))
		note->sent_as = look->block;
	return 0;
}

STEP(begin_look)
{
	const struct task_struct *task = (const struct task_struct *)bpf_get_current_task();
	const struct signal_struct *signal = BPF_CORE_READ(task, signal);
	struct look *look = &workspace_of(w)->look;

	look->census.type = EVENT_CENSUS;
	look->census.pid = w->sample.pid;
	look->census.tid = w->sample.tid;
	look->census.time = w->sample.time;
	look->census.count = look->moved = 0;
	look->head = (__u64)signal + bpf_core_field_offset(struct signal_struct, thread_head);
	look->node = (__u64)BPF_CORE_READ(signal, thread_head.next);
	meet_threads(w);
	if (look->moved > BYSTANDERS_A_LOOK)
		look->moved = BYSTANDERS_A_LOOK;
	return 0;
}

STEP(send_census)
{
	struct census_event *census = &workspace_of(w)->look.census;
	__u64 count = census->count;

	OPAQUE(count);
	if (count <= MAX_CENSUS)
		bpf_ringbuf_output(&ring, census, __builtin_offsetof(struct census_event, tids) + 4 * count,
		                   BPF_RB_NO_WAKEUP);
	return 0;
}

static __always_inline void look_around(struct walk *w)
{
	RUN(begin_look, w);
	ROLLED for (int i = 0; i < BYSTANDERS_A_LOOK && workspace_of(w)->look.moved; i++)
	{
		if (!RUN(begin_bystander, w))
			continue;
		walk_user_stack(w);
		RUN(finish_bystander, w);
	}
	RUN(send_census, w);
}
