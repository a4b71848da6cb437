/* --wakers: walks the thread that ends a wait, if it is one that we sample. */
#pragma once

#include "switches.h"

/*
 * An interrupt wakes threads on no one's behalf, whichever thread it finds running. But a write to a loopback
 * connection is delivered as one, and that is known by its ports.
 */
static __always_inline bool is_own_doing(struct walk *w, const void *context, __u32 awaited_ports)
{
	const struct task_struct *task = (const struct task_struct *)bpf_get_current_task();
	bool is_exiting = BPF_CORE_READ(task, flags) & PF_EXITING;

	if (!is_exiting && (!RUN(fetch_user_registers, w) || workspace_of(w)->call.number < 0))
		return false;
	if (!in_interrupt(task, as_number(w, context), as_number(w, OWN_REGISTERS(task))))
		return true;
	return !is_exiting && awaited_ports &&
	       (__u32)RUN(describe_wait, w) == (awaited_ports << 16 | awaited_ports >> 16);
}

static __always_inline void walk_waker(void *context, struct thread_times *woken, __u64 now, __u32 cpu)
{
	const struct task_struct *task = (const struct task_struct *)bpf_get_current_task();
	__u32 pid = process_id(task);
	const struct tracked *entry = wanted(task, pid);
	struct walk *switches = walk_of(workspace_id(cpu, CONTEXT_SWITCH));

	if (!entry || !switches)
		return;

	struct walk *w = claim_workspace(cpu, CONTEXT_WAKE);

	if (!w)
		return;

	struct switch_pace *pace = &workspace_of(switches)->switches;

	begin_sample(w, task, cpu, pid, entry->since, now);
	if (is_own_doing(w, context, woken->ports)) {
		__u32 id = bpf_get_current_pid_tgid();
		struct thread_times *own = bpf_map_lookup_elem(&threads, &id);

		if (own)
			own->long_blocks |= woken->long_blocks & 1;
		w->sample.unwalked_us = own ? own->skipped_asleep / 1000 : 0;
		woken->waker = WAKER_MISSED;
		if (has_time_for_walk(pace, now)) {
			w->sample.flags = SAMPLE_WAKES;
			w->sample.weight = block_id(woken);
			w->max_effort = MAX_SWITCH_EFFORT;
			walk_sample(context, w, true);
			if (RUN(send_sample, w))
				woken->waker = WAKER_SENT;
			pay_for_walk(pace, now);
		}
	}
	release_workspace(w);
}
