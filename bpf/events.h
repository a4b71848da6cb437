/*
 * record -e: which occurrences of an event get a walk, and how many each sample stands for.
 *
 * A CPU's occurrences are taken in runs. One of each run is drawn beforehand, and counts for the whole run,
 * so the estimate favours no stack. Runs are of one while the time for walks lasts, and then as long as the
 * event's rate calls for. The draw comes before any other work, so that a hot event stays cheap.
 */
#pragma once

#include "switches.h"

/* Walks take at most one part in so many of a CPU, after a first burst. */
#define EVENT_TIME_PARTS 40
#define EVENT_BURST_NS 20000000ULL
#define LONGEST_RUN (1 << 20)
#define GFP_MOVABLE 0x8
#define LEAST_HUGE_ORDER 8

static __always_inline void begin_run(struct event_pace *shared, struct event_run *run, __u32 count)
{
	__u64 size = count;

	if (!count && shared->is_in_debt) {
		__u64 now = bpf_ktime_get_ns();

		shared->is_in_debt = shared->paid_until > now + EVENT_BURST_NS * EVENT_TIME_PARTS / 2;
		size = (__u64)run->seen * shared->usual_cost * EVENT_TIME_PARTS * settings.event_count /
		       (now - run->began + 1);
		size = size < LONGEST_RUN ? size : LONGEST_RUN;
		run->began = now;
	}
	run->size = size ? size : 1;
	run->seen = 0;
	run->chosen = size > 1 ? bpf_get_prandom_u32() % run->size : 0;
}

/* How many occurrences this one stands for: 0 if it gets no walk. A run ends early if the event cools. */
static __always_inline __u32 choose_occurrence(struct event_pace *shared, struct event_run *run, __u32 count)
{
	__u32 jiffy = bpf_jiffies64();

	if (run->seen >= run->size || (!count && jiffy - run->jiffy > 1)) {
		begin_run(shared, run, count);
		run->jiffy = jiffy;
	}
	return run->seen++ == run->chosen ? run->size : 0;
}

static __always_inline void pay_for_event(struct event_pace *shared, __u64 began)
{
	__u64 took = bpf_ktime_get_ns() - began;
	__u64 limit = began + EVENT_BURST_NS * EVENT_TIME_PARTS;
	__u64 due = (shared->paid_until > began ? shared->paid_until : began) + took * EVENT_TIME_PARTS;

	shared->usual_cost = (7ULL * shared->usual_cost + took) / 8;
	shared->paid_until = due < limit ? due : limit;
	shared->is_in_debt |= due >= limit;
}

/* A process that is not sampled is known by the kernel's own id for a moment, which spares the search. */
static __always_inline const struct tracked *wanted_for_event(struct event_pace *shared, __u32 jiffy,
                                                              __u32 *pid)
{
	const struct task_struct *task = (const struct task_struct *)bpf_get_current_task();
	__u32 id = bpf_get_current_pid_tgid() >> 32;

	if (!running_since || (id == shared->stranger && jiffy == shared->stranger_at))
		return 0;
	*pid = settings.pid_namespace ? process_id(task) : id;
	if (*pid && (settings.follow_all_execs || bpf_map_lookup_elem(&tracked, pid)))
		return wanted(task, *pid);
	shared->stranger = id;
	shared->stranger_at = jiffy;
	return 0;
}

/* What our own walks set off, such as faults, is not the target's doing. */
static __always_inline bool is_inside_walk(__u32 cpu)
{
	UNROLLED for (int context = 0; context < CONTEXT_EVENT; context++)
	{
		struct walk *w = walk_of(workspace_id(cpu, context));

		if (w && workspace_of(w)->in_use)
			return true;
	}
	return false;
}

static __always_inline struct event_pace *event_pace_here(void)
{
	struct walk *w = walk_of(workspace_id(bpf_get_smp_processor_id(), CONTEXT_EVENT));

	return w ? &workspace_of(w)->events : 0;
}

/* `interrupted` is a perf event's context. Without one, the thread is in the kernel. */
static __always_inline void take_occurrence(void *context, const struct saved_registers *interrupted,
                                            struct event_pace *shared, struct event_run *run,
                                            const volatile struct event_setting *setting, __u32 count,
                                            __u64 amount)
{
	__u64 weight = choose_occurrence(shared, run, count) * amount;
	__u32 pid = 0;
	const struct tracked *entry = weight ? wanted_for_event(shared, run->jiffy, &pid) : 0;

	if (!entry)
		return;

	__u32 cpu = bpf_get_smp_processor_id();
	struct walk *w = is_inside_walk(cpu) ? 0 : claim_workspace(cpu, CONTEXT_EVENT);

	if (!w)
		return;
	if (interrupted)
		copy_context(w, interrupted);
	begin_sample(w, (const struct task_struct *)bpf_get_current_task(), cpu, pid, entry->since,
	             bpf_ktime_get_ns());
	w->sample.event = setting->number;
	w->sample.weight = weight;
	w->max_effort = setting->may_hold_locks ? MAX_SWITCH_EFFORT : 0;
	walk_sample(context, w, !interrupted || !in_user_mode(&workspace_of(w)->saved));
	finish_sample(w, 1);
	pay_for_event(shared, w->sample.time);
	release_workspace(w);
}

/* struct bpf_perf_event_data, which is ABI. */
struct counter_context {
	struct saved_registers saved;
	__u64 period;
};

static __always_inline int on_counter(struct counter_context *context, __u32 index)
{
	const volatile struct event_setting *setting = &settings.events[index];
	struct event_pace *shared = event_pace_here();

	if (!shared)
		return 0;
	if (setting->kind == SOURCE_FAULTS) {
		shared->faulting = bpf_get_current_pid_tgid();
		shared->faults_in_user_mode = in_user_mode(&context->saved);
	}
	take_occurrence(context, &context->saved, shared, &shared->runs[index], setting, setting->count,
	                setting->kind == SOURCE_HARDWARE ? context->period : 1);
	return 0;
}

static __always_inline int on_tracepoint(__u64 *arguments, __u32 index)
{
	const volatile struct event_setting *setting = &settings.events[index];

	if ((setting->kind == SOURCE_CALL && arguments[1] != setting->call) ||
	    (setting->kind == SOURCE_RETURN &&
	     call_number((const struct pt_regs *)arguments[0]) != setting->call))
		return 0;

	struct event_pace *shared = event_pace_here();

	if (shared)
		take_occurrence(arguments, 0, shared, &shared->runs[index], setting, setting->count, 1);
	return 0;
}

/*
 * A fault is reported before anyone knows whether it will get a huge page. So bytes are counted where the
 * kernel takes a page for user memory, if that is the first since the thread's fault.
 */
static __always_inline int on_page_taken(__u64 *arguments)
{
	struct event_pace *shared = arguments[0] && arguments[2] & GFP_MOVABLE ? event_pace_here() : 0;

	if (!shared || shared->faulting != (__u32)bpf_get_current_pid_tgid())
		return 0;

	const struct task_struct *task = (const struct task_struct *)bpf_get_current_task();
	__u32 order = arguments[1] & 31;
	/* Those are few, and clearing one takes far longer than a walk. */
	bool is_huge = order >= LEAST_HUGE_ORDER;

	shared->faulting = 0;
	if (!shared->faults_in_user_mode || call_number(OWN_REGISTERS(task)) < 0)
		take_occurrence(arguments, 0, shared, &shared->runs[MAX_EVENTS + is_huge],
		                &settings.events[MAX_EVENTS], is_huge ? 1 : settings.events[MAX_EVENTS].count,
		                (__u64)settings.page_size << order);
	return 0;
}

/* Before 5.15 a program cannot ask which event ran it, so each has its own. */
#define EVENT_PROGRAMS(index)                                                                                \
	int on_counter_##index(struct counter_context *context);                                             \
	int on_tracepoint_##index(__u64 *arguments);                                                         \
	SEC("perf_event") int on_counter_##index(struct counter_context *context)                            \
	{                                                                                                    \
		return on_counter(context, index);                                                           \
	}                                                                                                    \
	SEC("raw_tp") int on_tracepoint_##index(__u64 *arguments)                                            \
	{                                                                                                    \
		return on_tracepoint(arguments, index);                                                      \
	}
