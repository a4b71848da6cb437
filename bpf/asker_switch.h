/*
 * The Python frames with which a thread leaves the CPU, if user space follows its trail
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

static __always_inline void send_asker_switch(struct counter_context *context, struct walk *w, __u32 pid,
                                              __u64 since)
{
	const struct process_config *config = bpf_map_lookup_elem(&configs, &pid);
	__u64 *paid_until = &workspace_of(w)->ticks.trails_paid_until;
	__u64 now = bpf_ktime_get_ns();
	struct bpf_perf_event_value switches;

	if (!config || config->valid_at < since || !may_spend(*paid_until, now) ||
	    bpf_perf_prog_read_value((void *)context, &switches, sizeof(switches)) ||
	    !RUN(fetch_user_registers, w))
		return;
	begin_sample(w, (const struct task_struct *)bpf_get_current_task(), bpf_get_smp_processor_id(), pid,
	             since, now);
	w->sample.event = TRAIL_EVENT;
	w->sample.weight = switches.counter;
	w->max_effort = MAX_SWITCH_EFFORT;
	w->async = w->classes = w->may_presume = false;
	w->py.unborn.cframe = w->py.unborn.outer_cframe = w->py.runtime_index = 0;
	start_at_leaf(w);
	RUN(walk_runtime, w);

	__u64 used = w->sample.python_entries;

	OPAQUE(used);
	if (used <= MAX_PYTHON_ENTRIES)
		bpf_ringbuf_output(&ring, &w->sample, sizeof(w->sample) + used * sizeof(w->entries[0]),
		                   wake_flags(w->urgent));
	pay(paid_until, now, SERVING_PARTS);
}
