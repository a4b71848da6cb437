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
#define SLOW_WALK_NS 100000
#define LONGEST_RUN (1 << 20)
#define GFP_MOVABLE 0x8
#define LEAST_HUGE_ORDER 8
#define SIGNAL_KILL 9
/* QUIT, ILL, TRAP, ABRT, BUS, FPE, SEGV, XCPU, XFSZ and SYS. */
#define SIGNALS_THAT_DUMP_CORE 0x830009f8U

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
	/* One walk that a hypervisor has held up would make the next runs far too long to estimate from. */
	__u64 plausible = 2ULL * shared->usual_cost + SLOW_WALK_NS;

	shared->usual_cost = (7ULL * shared->usual_cost + (took < plausible ? took : plausible)) / 8;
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

/* After a walk. Returns whether the exception starts here, which shows in its having no traceback yet. */
STEP(note_raise)
{
	const struct py_layout *layout = &w->py.layout;
	__u64 tstate = w->sample.chains[0].tstate;

	if (!w->sample.chain_count)
		return 1;
	w->sample.raised = read_word(w, tstate + layout->tstate_raised);
	if (layout->tstate_traceback >= 0)
		return !read_word(w, tstate + layout->tstate_traceback);

	__u64 traceback = read_word(w, w->sample.raised + layout->exception_traceback);

	w->sample.raised = read_word(w, w->sample.raised + layout->object_type);
	return !traceback;
}

/* `interrupted` is a perf event's context. Without one, the thread is in the kernel. */
static __always_inline void take_occurrence(void *context, const struct saved_registers *interrupted,
                                            struct event_pace *shared, struct event_run *run,
                                            const volatile struct event_setting *setting, __u32 one_in,
                                            __u64 amount)
{
	__u64 weight = choose_occurrence(shared, run, one_in) * amount;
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
	w->sample.is_last = setting->kind == SOURCE_FATAL;
	w->max_effort = setting->may_hold_locks ? MAX_SWITCH_EFFORT : 0;
	walk_sample(context, w, !interrupted || !in_user_mode(&workspace_of(w)->saved));
	if (setting->kind != SOURCE_RAISE || RUN(note_raise, w))
		finish_sample(w, 1);
	pay_for_event(shared, w->sample.time);
	if (is_breakpoint(setting->kind))
		count(cpu, COUNT_BREAKPOINT_WALK_NS, bpf_ktime_get_ns() - w->sample.time);
	release_workspace(w);
}

/* struct bpf_perf_event_data, which is ABI. */
struct counter_context {
	struct saved_registers saved;
	__u64 period;
	__u64 address;
};

/*
 * The kernel passes over a counter's program while the CPU is in another, or in a system call on a BPF map,
 * and does not say so. A software counter still counts those occurrences, so once a jiffy the two are
 * compared.
 */
static __always_inline void audit_counter(struct counter_context *context, struct event_audit *audit)
{
	__u32 jiffy = bpf_jiffies64();
	struct bpf_perf_event_value value;

	audit->expected++;
	if (jiffy == audit->jiffy || bpf_perf_prog_read_value((void *)context, &value, sizeof(value)))
		return;
	if (audit->jiffy && running_since && value.counter > audit->expected)
		count(bpf_get_smp_processor_id(), COUNT_COLLISIONS, value.counter - audit->expected);
	audit->expected = value.counter;
	audit->jiffy = jiffy;
}

/* This is kept by thread, since a thread may sleep, be preempted or change CPU before its fault takes a page.
 */
static __always_inline void open_fault(struct event_pace *shared, __u32 fault)
{
	__u32 id = bpf_get_current_pid_tgid();
	__u32 *known = bpf_map_lookup_elem(&open_faults, &id);
	__u32 pid;

	if (known)
		*known = fault;
	else if (wanted_for_event(shared, bpf_jiffies64(), &pid) &&
	         bpf_map_update_elem(&open_faults, &id, &fault, BPF_ANY))
		count(bpf_get_smp_processor_id(), COUNT_UNFOLLOWED, 1);
}

static __always_inline bool has_risen(const struct counter_context *context, __u32 index)
{
	__u64 before = watched_words[index];
	__u64 word = 0;

	bpf_probe_read_user(&word, sizeof(word), (const void *)context->address);
	watched_words[index] = word + 1;
	return before && word >= before;
}

static __always_inline int on_counter(struct counter_context *context, __u32 index)
{
	const volatile struct event_setting *setting = &settings.events[index];
	struct event_pace *shared = event_pace_here();

	if (!shared)
		return 0;
	if (is_breakpoint(setting->kind))
		count(bpf_get_smp_processor_id(), COUNT_BREAKPOINT_HITS, 1);
	if (setting->kind == SOURCE_GROWTH && !has_risen(context, index))
		return 0;
	if (setting->kind < SOURCE_HARDWARE)
		audit_counter(context, &shared->audits[index]);
	if (setting->kind == SOURCE_FAULTS)
		open_fault(shared, in_user_mode(&context->saved) ? FAULT_IN_USER_MODE : FAULT_IN_KERNEL_MODE);
	take_occurrence(context, &context->saved, shared, &shared->runs[index], setting, setting->count,
	                setting->kind == SOURCE_HARDWARE ? context->period : 1);
	return 0;
}

/* The arguments are those of signal_deliver. Once one thread has had the signal, the others get SIGKILL. */
static __always_inline bool is_fatal(const __u64 *arguments)
{
	__u32 signal = arguments[0];
	__u64 handler = 1;

	if (signal == SIGNAL_KILL)
		return ending_signal((const struct task_struct *)bpf_get_current_task());
	bpf_probe_read_kernel(&handler, sizeof(handler), (const void *)arguments[2]);
	return !handler && signal < 32 && SIGNALS_THAT_DUMP_CORE >> signal & 1;
}

static __always_inline int on_tracepoint(__u64 *arguments, __u32 index)
{
	const volatile struct event_setting *setting = &settings.events[index];

	if ((setting->kind == SOURCE_FATAL && !is_fatal(arguments)) ||
	    (setting->kind == SOURCE_CALL && arguments[1] != setting->call) ||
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
	__u32 id = bpf_get_current_pid_tgid();
	__u32 *fault =
	        arguments[0] && arguments[2] & GFP_MOVABLE ? bpf_map_lookup_elem(&open_faults, &id) : 0;
	struct event_pace *shared = fault && *fault ? event_pace_here() : 0;

	if (!shared)
		return 0;

	const struct task_struct *task = (const struct task_struct *)bpf_get_current_task();
	__u32 order = arguments[1] & 31;
	/* Those are few, and clearing one takes far longer than a walk. */
	bool is_huge = order >= LEAST_HUGE_ORDER;
	/* A fault that needed no page stays open, and a later system call may take one for the page cache. */
	bool is_stale = *fault == FAULT_IN_USER_MODE && call_number(OWN_REGISTERS(task)) >= 0;

	*fault = FAULT_NONE;
	if (!is_stale)
		take_occurrence(arguments, 0, shared, &shared->runs[MAX_EVENTS + is_huge],
		                &settings.events[MAX_EVENTS], is_huge ? 1 : settings.events[MAX_EVENTS].count,
		                (__u64)settings.page_size << order);
	return 0;
}

/* Before 5.15 a program cannot ask which event ran it, so each has its own. */
#define EVENT_PROGRAMS(literal)                                                                              \
	int on_counter_##literal(struct counter_context *context);                                           \
	int on_tracepoint_##literal(__u64 *arguments);                                                       \
	SEC("perf_event") int on_counter_##literal(struct counter_context *context)                          \
	{                                                                                                    \
		return on_counter(context, literal);                                                         \
	}                                                                                                    \
	SEC("raw_tp") int on_tracepoint_##literal(__u64 *arguments)                                          \
	{                                                                                                    \
		return on_tracepoint(arguments, literal);                                                    \
	}
