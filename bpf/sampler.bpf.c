/* The entry points. */
#include <linux/bpf.h>
#include <stdbool.h>

#include "vmlinux/vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#ifdef __TARGET_ARCH_x86
#include "registers_x86_64.h"
#else
#include "registers_arm64.h"
#endif
#include "asker_switch.h"
#include "bystanders.h"
#include "events.h"
#include "sockets.h"
#include "ticks.h"
#include "wakers.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

int on_timer(struct counter_context *context);
int on_fork(__u64 *arguments);
int on_exec(__u64 *arguments);
int on_process_exit(__u64 *arguments);
int on_page(__u64 *arguments);
int on_switch(__u64 *arguments);
int on_wakeup(__u64 *arguments);
int on_waking(__u64 *arguments);
int on_call(__u64 *arguments);
int on_return(__u64 *arguments);
int list_threads(struct bpf_iter__task *context);
int describe_files(struct bpf_iter__task *context);

/* Returns whether a request needs the thread's stack. Not inlined, as follow_thread() is not. */
static __noinline bool glance_at_tick(struct walk *w, __u64 since)
{
	__u32 id = bpf_get_current_pid_tgid();
	const struct thread_times *times = bpf_map_lookup_elem(&threads, &id);

	glance_of(w)->walkable = 0;
	if (!times)
		return false;
	begin_glance(w, times, since, bpf_ktime_get_ns());
	return RUN(serve_at_tick, w);
}

SEC("perf_event")
int on_timer(struct counter_context *context)
{
	const struct task_struct *task = (const struct task_struct *)bpf_get_current_task();
	__u32 pid = settings.pid_namespace ? process_id(task) : bpf_get_current_pid_tgid() >> 32;
	const struct tracked *entry = wanted(task, pid);

	if (!entry || !running_since)
		return 0;

	__u32 cpu = bpf_get_smp_processor_id();
	struct walk *w = claim_workspace(cpu, CONTEXT_TIMER);

	if (!w)
		return 0;
	if (is_asker_switch(context)) {
		take_asker_switch(w, pid, entry->since);
		release_workspace(w);
		return 0;
	}

	bool names = IF_EXTRAS(settings.glances) && glance_at_tick(w, entry->since);
	__u32 ticks = choose_tick(&workspace_of(w)->ticks);

	if (IF_EXTRAS(settings.glances))
		walk_due_tasks(w);
	if (!ticks && !names) {
		release_workspace(w);
		return 0;
	}
	copy_context(w, &context->saved);
	begin_sample(w, task, cpu, pid, entry->since, bpf_ktime_get_ns());
	walk_sample(context, w, !in_user_mode(&workspace_of(w)->saved));
	if (IF_EXTRAS(settings.glances))
		RUN(serve_after_walk, w);
	if (!ticks) {
		w->sample.event = NAMING_EVENT;
		RUN(send_sample, w);
		pay_for_naming(&glance_of(w)->walks_paid_until, w->sample.time);
		release_workspace(w);
		return 0;
	}
	w->sample.sleeps = BPF_CORE_READ(task, nvcsw);
	if (bpf_core_field_exists(task->sched_info.run_delay))
		w->sample.queued_us = BPF_CORE_READ(task, sched_info.run_delay) / 1000;
	ticks += account_for_walk(w);
	w->sample.weight = settings.timed ? take_running_time(task, pid, w->sample.time, cpu) : ticks;
	if (pid != w->sample.tid && RUN(wants_look, w))
		w->sample.flags |= SAMPLE_LOOKS;
	if (finish_sample(w, settings.timed ? 1 : ticks) && w->sample.flags & SAMPLE_LOOKS)
		look_around(w);
	release_workspace(w);
	return 0;
}

EVENT_PROGRAMS(0)
EVENT_PROGRAMS(1)
EVENT_PROGRAMS(2)
EVENT_PROGRAMS(3)
EVENT_PROGRAMS(4)
EVENT_PROGRAMS(5)
EVENT_PROGRAMS(6)
EVENT_PROGRAMS(7)

SEC("raw_tp")
int on_page(__u64 *arguments)
{
	return on_page_taken(arguments);
}

static __always_inline bool track(const struct task_struct *task, __u32 pid, __u64 since)
{
	struct tracked entry = {.since = since, .inherited_peak = BPF_CORE_READ(task, signal, maxrss)};

	if (bpf_map_update_elem(&tracked, &pid, &entry, BPF_ANY) == 0)
		return true;
	count(bpf_get_smp_processor_id(), COUNT_UNTRACKED, 1);
	return false;
}

/* A child has its parent's memory, so it can be unwound before user space has heard of it. */
SEC("tp_btf/sched_process_fork")
int on_fork(__u64 *arguments)
{
	const struct task_struct *parent_task = (const struct task_struct *)arguments[0];
	const struct task_struct *child_task = (const struct task_struct *)arguments[1];

	if (child_task->pid != child_task->tgid)
		return 0;

	__u32 parent = process_id(parent_task);
	__u32 child = process_id(child_task);
	const struct tracked *entry = bpf_map_lookup_elem(&tracked, &parent);
	/* User space has been told of the fork already, and may have dated a config before the present. */
	__u64 born = child_task->start_time;
	__u32 zero = 0;

	if (!entry || !child || !settings.follow_children) {
		/* The PID's last owner may have left an entry. */
		bpf_map_delete_elem(&tracked, &child);
		return 0;
	}

	const struct process_config *config = bpf_map_lookup_elem(&configs, &parent);
	struct process_config *copy = bpf_map_lookup_elem(&fork_scratch, &zero);

	if (!track(child_task, child, born) || !config || !copy || config->valid_at < entry->since)
		return 0;
	bpf_probe_read_kernel(copy, sizeof(*copy), config);
	copy->valid_at = born;
	copy->may_presume = false;
	bpf_map_update_elem(&configs, &child, copy, BPF_ANY);
	return 0;
}

/* The new time voids the old program's config. */
SEC("tp_btf/sched_process_exec")
int on_exec(__u64 *arguments)
{
	const struct task_struct *task = (const struct task_struct *)arguments[0];
	__u32 pid = process_id(task);
	__u32 old_id = arguments[1];

	if (pid && (settings.follow_all_execs || bpf_map_lookup_elem(&tracked, &pid)))
		track(task, pid, bpf_ktime_get_ns());
	/* A thread that calls exec takes the leader's id, so no switch will come under its old one. */
	if (settings.timed && old_id != (__u32)task->pid)
		end_running_thread(old_id);
	return 0;
}

/* The kernel sets maxrss as the last thread ends. It is the process's own only if we saw what it began with.
 */
SEC("tp_btf/sched_process_exit")
int on_process_exit(__u64 *arguments)
{
	const struct task_struct *task = (const struct task_struct *)arguments[0];
	struct peak_event event = {EVENT_PEAK, process_id(task), 0, BPF_CORE_READ(task, signal, maxrss)};
	const struct tracked *entry = bpf_map_lookup_elem(&tracked, &event.pid);

	if (!running_since || !entry || !bpf_map_lookup_elem(&configs, &event.pid))
		return 0;
	event.time = bpf_ktime_get_ns();
	if (entry->since && event.pages > entry->inherited_peak)
		bpf_ringbuf_output(&ring, &event, sizeof(event), BPF_RB_NO_WAKEUP);

	struct ending_event ending = {EVENT_ENDING, event.pid, event.time, ending_signal(task),
	                              BPF_CORE_READ(task, signal, oom_mm) != 0};

	if (ending.signal)
		bpf_ringbuf_output(&ring, &ending, sizeof(ending), BPF_RB_NO_WAKEUP);
	return 0;
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *arguments)
{
	const struct task_struct *leaving = (const struct task_struct *)arguments[1];
	const struct task_struct *coming = (const struct task_struct *)arguments[2];

	if (!running_since)
		return 0;

	__u64 now = bpf_ktime_get_ns();
	__u32 cpu = bpf_get_smp_processor_id();

	if (leaving->pid)
		switch_out(arguments, leaving, (__u8)arguments[0], now, cpu);
	if (coming->pid)
		switch_in(coming, now, cpu);
	return 0;
}

SEC("tp_btf/sched_wakeup")
int on_wakeup(__u64 *arguments)
{
	struct thread_times *times = times_of((const struct task_struct *)arguments[0]);

	if (running_since && times && times->left_at && !times->woken_at)
		times->woken_at = bpf_ktime_get_ns();
	return 0;
}

/* Unlike sched_wakeup, this always runs in the waker's own context. */
SEC("tp_btf/sched_waking")
int on_waking(__u64 *arguments)
{
	struct thread_times *times = times_of((const struct task_struct *)arguments[0]);

	if (!running_since || !times || !times->left_at || times->woken_at)
		return 0;

	__u64 now = bpf_ktime_get_ns();

	if (times->waker == WAKER_WANTED || (!times->waker && now - times->left_at >= LONG_BLOCK_NS))
		walk_waker(arguments, times, now, bpf_get_smp_processor_id());
	return 0;
}

SEC("tp_btf/sys_enter")
int on_call(__u64 *arguments)
{
	__u32 kind = call_kind(arguments[1]);

	if ((!is_poll(kind) && arguments[1] != SYSCALL_RESTART) || !running_since)
		return 0;

	__u32 id = bpf_get_current_pid_tgid();
	struct thread_times *times = bpf_map_lookup_elem(&threads, &id);

	if (!times)
		return 0;

	const struct pt_regs *place = (const struct pt_regs *)arguments[0];
	struct saved_registers saved;

	bpf_probe_read_kernel(&saved, sizeof(saved), place);

	struct system_call call =
	        call_in_progress((const struct task_struct *)bpf_get_current_task(), &saved, place);

	times->polls_for_loop =
	        is_loops_poll(&call, saved.sp) && is_loops_turn(times, call_kind(call.number), saved.sp);
	if (times->polls_for_loop)
		enter_poll(times, bpf_ktime_get_ns());
	return 0;
}

SEC("tp_btf/sys_exit")
int on_return(__u64 *arguments)
{
	if ((__s64)arguments[1] < 0 || !running_since ||
	    !socket_call(call_number((const struct pt_regs *)arguments[0])))
		return 0;

	__u32 id = bpf_get_current_pid_tgid();
	const struct thread_times *times = bpf_map_lookup_elem(&threads, &id);
	const struct tracked *entry = times ? bpf_map_lookup_elem(&tracked, &times->pid) : 0;
	struct walk *w = entry ? claim_workspace(bpf_get_smp_processor_id(), CONTEXT_SOCKET) : 0;

	if (!w)
		return 0;
	begin_glance(w, times, entry->since, bpf_ktime_get_ns());
	glance_of(w)->size = arguments[1];
	after_socket_call(w);
	release_workspace(w);
	return 0;
}

/* In the timed modes, a thread that nothing has followed yet has been as it is since the start. */
static __always_inline __u64 adopt_thread(const struct thread_snapshot *snapshot)
{
	struct thread_times times = {
	        .left_at = snapshot->on_cpu ? 0 : running_since,
	        .woken_at = snapshot->runnable ? running_since : 0,
	        .counted_to = running_since,
	        .polled_at = running_since,
	        .pid = snapshot->pid,
	        .tid = snapshot->tid,
	        .usual_gap = MAX_WALK_GAP_NS,
	        .walked = true, /* By user space, in a moment. */
	        .waker = WAKER_WANTED,
	        .in_poll = !snapshot->on_cpu &&
	                   is_loops_poll(&snapshot->call, snapshot->registers.value[ARCH_SP]),
	};

	if (times.in_poll)
		is_loops_turn(&times, call_kind(snapshot->call.number), snapshot->registers.value[ARCH_SP]);
	if (adopts_threads && snapshot->has_user_stack &&
	    bpf_map_update_elem(&threads, &snapshot->key, &times, BPF_NOEXIST) == 0)
		count(bpf_get_smp_processor_id(), COUNT_FOLLOWED, 1);

	const struct thread_times *known = bpf_map_lookup_elem(&threads, &snapshot->key);

	return known ? known->left_at : 0;
}

/* Says so only once for each block. */
static __always_inline bool take_need_for_stack(const struct task_struct *task)
{
	struct thread_times *times = times_of(task);

	if (!times || !times->needs_stack || !times->left_at ||
	    times->left_at + WORTH_READING_NS > bpf_ktime_get_ns())
		return false;
	times->needs_stack = false;
	return true;
}

/* Describes threads for user space to walk: every wanted one at the start, and then those that lack a stack.
 */
SEC("iter/task")
int list_threads(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	__u32 zero = 0;
	struct snapshot_space *space = bpf_map_lookup_elem(&snapshot_scratch, &zero);

	if (!task || !space || !(adopts_threads || take_need_for_stack(task)))
		return 0;

	__u32 pid = process_id(task);

	if (!wanted(task, pid))
		return 0;

	struct thread_snapshot *snapshot = &space->snapshot;
	const struct pt_regs *place = USER_REGISTERS(task, task);

	snapshot->time = bpf_ktime_get_ns();
	snapshot->switches = task->nvcsw + task->nivcsw;
	snapshot->on_cpu = is_on_cpu(task);
	snapshot->runnable = task_state(task) == 0;
	snapshot->pid = pid;
	snapshot->tid = thread_id(task);
	snapshot->key = task->pid;
	snapshot->cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, id);
	bpf_core_read(snapshot->comm, sizeof(snapshot->comm), &task->comm);
	snapshot->has_user_stack = has_user_stack(task) &&
	                           !bpf_probe_read_kernel(&space->saved, sizeof(space->saved), place) &&
	                           is_native_user(&space->saved);
	start_registers(&snapshot->registers, &space->saved);
	snapshot->call = call_in_progress(task, &space->saved, place);
	snapshot->futex = awaited_futex(&snapshot->call);
	snapshot->awaits_disk = awaits_disk(task);
	snapshot->age = time_off_cpu(task);
	snapshot->thread_pointer = thread_pointer(task);
	snapshot->stack_end = stack_end(task, snapshot->registers.value[ARCH_SP], snapshot->thread_pointer);
	snapshot->left_at = adopt_thread(snapshot);

	long size = snapshot->on_cpu
	                    ? 0
	                    : bpf_get_task_stack(task, snapshot->kernel, sizeof(snapshot->kernel), 0);

	snapshot->kernel_frames = size > 0 ? size / sizeof(__u64) : 0;
	bpf_seq_write(context->meta->seq, snapshot, sizeof(*snapshot));
	return 0;
}

/* An iterator cannot read a thread's memory, so user space says which descriptor a poll is for. */
SEC("iter/task")
int describe_files(struct bpf_iter__task *context)
{
	const struct task_struct *task = context->task;

	if (!task)
		return 0;

	__u32 id = task->pid;
	struct file_question *question = bpf_map_lookup_elem(&file_questions, &id);

	if (question)
		describe_file(task, question->descriptor, &question->answer);
	return 0;
}
