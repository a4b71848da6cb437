/*
 * The Python frames with which a thread leaves the CPU, if user space follows its process
 * (user/sampler/trails.h). The timer's program serves that event too, since a program of its own would double
 * the verifier's work.
 */
#pragma once

#include "events.h"
#include "serving.h"

/* A timer's period is at least 10,000 ns. */
static __always_inline bool is_asker_switch(const struct counter_context *context)
{
	return context->period == 1;
}

/* Returns false if the switch is missed. */
static __always_inline bool send_asker_switch(struct walk *w, __u32 pid, __u64 since, __u64 now)
{
	const struct task_struct *task = (const struct task_struct *)bpf_get_current_task();
	const struct process_config *config = bpf_map_lookup_elem(&configs, &pid);

	if (!config || config->valid_at < since)
		return false;
	/* A thread that is ending is in no call. */
	if (!RUN(fetch_user_registers, w))
		return true;
	begin_sample(w, task, bpf_get_smp_processor_id(), pid, since, now);
	w->sample.event = TRAIL_EVENT;
	w->sample.weight = BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw);
	w->max_effort = MAX_SWITCH_EFFORT;
	w->async = w->classes = w->may_presume = false;
	w->py.unborn.cframe = w->py.unborn.outer_cframe = w->py.runtime_index = 0;
	start_at_leaf(w);
	RUN(walk_runtime, w);

	__u64 used = w->sample.python_entries;

	OPAQUE(used);
	return used <= MAX_PYTHON_ENTRIES &&
	       !bpf_ringbuf_output(&ring, &w->sample, sizeof(w->sample) + used * sizeof(w->entries[0]),
	                           wake_flags(w->urgent));
}

static __always_inline void take_asker_switch(struct walk *w, __u32 pid, __u64 since)
{
	__u64 *paid_until = &workspace_of(w)->ticks.trails_paid_until;
	__u64 now = bpf_ktime_get_ns();

	if (may_spend(*paid_until, now) && send_asker_switch(w, pid, since, now))
		pay(paid_until, now, SERVING_PARTS);
	else
		trail_missed_at = now;
}
