/*
 * The timed modes. Each thread's time is counted exactly, as running, runnable or asleep. Its stack can
 * be walked only as it leaves the CPU, before anyone knows for how long; so when switches are too many
 * to walk, each is walked with a known probability, and user space weighs those up.
 *
 * A long block needs a stack of its own, and it costs user space ten times more to read one than it costs
 * here. So a thread that has lately had a long block is walked at every switch, while the time for that
 * lasts. With --wakers, so is one that has lately waited for a lock or handed one on: a holder is found
 * through an unbroken chain of such waits.
 */
#pragma once

#include "task_walks.h"

/* Each CPU aims at no more than WALK_BUDGET walks in BUDGET_SPAN_NS. */
#define WALK_BUDGET 32
#define BUDGET_SPAN_NS 50000000
#define MIN_WALK_GAP_NS 250000
#define MAX_WALK_GAP_NS 1000000000
/* Walks beyond that aim take at most one part in so many of a CPU, after a first burst. */
#define WALK_TIME_PARTS 6
#define WALK_TIME_BURST_NS 10000000ULL
/* The scheduler's lock is held meanwhile, so a walk is cut short after about so many reads. */
#define MAX_SWITCH_EFFORT 1024

static __always_inline struct thread_times *times_of(const struct task_struct *task)
{
	__u32 id = task->pid;

	return bpf_map_lookup_elem(&threads, &id);
}

/* Not inlined: its callers go on to walk, and all the frames of a chain of calls must fit in 512 bytes. */
static __noinline struct thread_times *follow_thread(const struct task_struct *task, __u32 pid, __u64 now,
                                                     __u32 cpu)
{
	/* One that the iterator has yet to reach has been as it is since the start. */
	struct thread_times times = {.counted_to = adopts_threads ? running_since : now,
	                             .polled_at = adopts_threads ? running_since : now,
	                             .pid = pid,
	                             .tid = thread_id(task),
	                             .usual_gap = MAX_WALK_GAP_NS / 64};
	__u32 id = BPF_CORE_READ(task, pid);

	if (bpf_map_update_elem(&threads, &id, &times, BPF_NOEXIST) == 0)
		count(cpu, COUNT_FOLLOWED, 1);

	struct thread_times *added = bpf_map_lookup_elem(&threads, &id);

	if (!added)
		count(cpu, COUNT_UNFOLLOWED, 1);
	return added;
}

/* Widens or narrows the time that a thread should let pass between two walks. */
static __always_inline void adapt_walk_gap(struct switch_pace *pace, __u64 now)
{
	bool span_over = now - pace->span_started >= BUDGET_SPAN_NS;
	__u32 budget = WALK_BUDGET >> settings.thrift;

	if (!span_over && pace->walks < budget)
		return;
	if (!span_over && pace->walk_gap < MAX_WALK_GAP_NS)
		pace->walk_gap = pace->walk_gap ? pace->walk_gap * 2 : MIN_WALK_GAP_NS;
	else if (span_over && pace->walks < budget / 3)
		pace->walk_gap = pace->walk_gap > MIN_WALK_GAP_NS ? pace->walk_gap / 2 : 0;
	pace->span_started = now;
	pace->walks = 0;
}

static __always_inline bool has_time_for_walk(const struct switch_pace *pace, __u64 now)
{
	return pace->paid_until < now + (WALK_TIME_BURST_NS * WALK_TIME_PARTS << settings.thrift);
}

static __always_inline void pay_for_walk(struct switch_pace *pace, __u64 began)
{
	pace->paid_until = (pace->paid_until > began ? pace->paid_until : began) +
	                   ((bpf_ktime_get_ns() - began) * WALK_TIME_PARTS << settings.thrift);
}

static __always_inline bool send_resume(struct thread_times *times, __u64 now, enum thread_end ended,
                                        __u32 cpu)
{
	struct resume_event *event = bpf_ringbuf_reserve(&ring, sizeof(*event), 0);

	if (!event) {
		count(cpu, COUNT_LOST_SWITCHES, 1);
		return false;
	}
	event->type = EVENT_RESUME;
	event->ended = ended;
	event->time = now;
	event->times = *times;
	times->skipped_asleep = times->skipped_runnable = times->skipped_sleeps = 0;
	bpf_ringbuf_submit(event, wake_flags(false));
	return true;
}

/* Also called for a thread that turns out to be running: the kernel can skip a tracepoint's programs. */
static __always_inline void end_block(struct thread_times *times, __u64 now, __u32 cpu)
{
	__u64 left_at = times->left_at;

	if (!left_at)
		return;
	if (times->woken_at < left_at || times->woken_at > now)
		times->woken_at = now;

	bool is_long = now - left_at >= LONG_BLOCK_NS;
	bool is_due = times->walked || is_long;

	/* A free-threaded build yields many times before it sleeps for a lock, and must still be known as a
	 * waiter. */
	if (is_long || times->woken_at != left_at || !settings.wakers)
		times->long_blocks = times->long_blocks << 1 | is_long;

	/* User space reports a block that it has the stack of as it goes on, so that one's time is not kept
	 * twice. */
	if (!is_due || (!send_resume(times, now, THREAD_GOES_ON, cpu) && times->needs_stack)) {
		times->skipped_asleep += times->woken_at - left_at;
		times->skipped_runnable += now - times->woken_at;
		times->skipped_sleeps += times->woken_at != left_at;
	}
	/* A loop that has been woken and gets no CPU is late too. */
	if (times->in_poll)
		times->polled_at = times->woken_at;
	times->in_poll = false;
	times->waker = WAKER_UNWANTED;
	times->left_at = 0;
	times->counted_to = now;
}

static __always_inline void end_running_thread(__u32 id)
{
	struct thread_times *times = bpf_map_lookup_elem(&threads, &id);
	__u64 now = bpf_ktime_get_ns();

	if (!times)
		return;
	times->running += now - times->counted_to;
	send_resume(times, now, THREAD_ENDED, bpf_get_smp_processor_id());
	bpf_map_delete_elem(&threads, &id);
}

/* Returns whether a request needs this block's stack. Not inlined, as follow_thread() is not. */
static __noinline bool leave_work(struct walk *w, const struct thread_times *times, bool preempted, __u64 now)
{
	const struct tracked *entry = bpf_map_lookup_elem(&tracked, &times->pid);

	w->id = workspace_id(bpf_get_smp_processor_id(), CONTEXT_SWITCH);
	begin_glance(w, times, entry ? entry->since : 0, now);
	glance_of(w)->is_preempted = preempted;
	return RUN(serve_at_switch, w);
}

static __always_inline void switch_out(void *context, const struct task_struct *task, bool preempted,
                                       __u64 now, __u32 cpu)
{
	struct thread_times *times = times_of(task);
	__u32 state = task_state(task);
	__u32 pid = times ? times->pid : process_id(task);

	if (!times && (!wanted(task, pid) || !(times = follow_thread(task, pid, now, cpu))))
		return;

	/* A moving average, over about four switches, of the time from one to the next. */
	__u64 gap = now - times->last_left_at;

	gap = gap < MAX_WALK_GAP_NS ? gap : MAX_WALK_GAP_NS;
	times->usual_gap = (3ULL * times->usual_gap + gap) / 4 + 1;
	end_block(times, now, cpu);
	times->running += now - times->counted_to;
	times->walked = false;
	times->needs_stack = true;

	struct walk *w = walk_of(workspace_id(cpu, CONTEXT_SWITCH));

	if (!w)
		return;

	struct switch_pace *pace = &workspace_of(w)->switches;

	adapt_walk_gap(pace, now);

	__u32 usual_odds = pace->walk_gap / (times->usual_gap | 1) + 1;
	bool names = IF_EXTRAS(settings.glances) && leave_work(w, times, preempted || !state, now);

	if (IF_EXTRAS(settings.glances))
		walk_due_tasks(w);

	bool yields = !state && !preempted;
	/* Most switches of a threaded server are for the GIL. Those are brief, and in no lock's chain. */
	bool is_minor = yields || (IF_EXTRAS(settings.thrift) && glance_of(w)->awaits_gil);
	bool is_extra = names || (((times->long_blocks && !is_minor) || settings.every_switch) &&
	                          has_time_for_walk(pace, now));
	__u32 odds = is_extra ? 1 : usual_odds;
	bool chosen = odds == 1 || bpf_get_prandom_u32() % odds == 0;
	const struct tracked *entry = chosen ? wanted(task, pid) : 0;

	if (state & TASK_DEAD || (chosen && !entry)) {
		__u32 id = task->pid;
		bool is_brief = times->pid != times->tid && now - task->start_time < BRIEF_THREAD_NS;

		send_resume(times, now, is_brief ? THREAD_ENDED_SOON : THREAD_ENDED, cpu);
		bpf_map_delete_elem(&threads, &id);
		return;
	}
	preempted |= state == 0;
	times->left_at = times->last_left_at = now;
	times->woken_at = preempted ? now : 0;
	times->ports = 0;
	if (times->polls_for_loop && !preempted) {
		__s64 number = call_number(OWN_REGISTERS(task));

		times->in_poll = number == SYSCALL_RESTART || is_poll(call_kind(number));
	}
	if (!entry || !claim_workspace(cpu, CONTEXT_SWITCH)) {
		count(cpu, COUNT_SKIPPED_WALKS, 1);
		return;
	}
	pace->walks += !is_extra;
	begin_sample(w, task, cpu, pid, entry->since, now);
	w->sample.flags = SAMPLE_BLOCKS;
	w->sample.weight = odds;
	w->max_effort = MAX_SWITCH_EFFORT;
	w->py.innermost_locals = 0;
	walk_sample(context, w, true);
	if (IF_EXTRAS(settings.glances))
		RUN(serve_after_walk, w);
	times->walked = finish_sample(w, 1);
	times->needs_stack = !times->walked || is_over_effort(w);
	if (times->needs_stack)
		count(cpu, COUNT_SKIPPED_WALKS, 1);
	if (times->walked && !preempted && !(w->sample.flags & SAMPLE_NO_USER_STACK) &&
	    !(w->sample.chain_count && w->sample.chains[0].flags & CHAIN_AWAITS_GIL)) {
		send_wait(w, times);
		times->waker = WAKER_WANTED;
		times->long_blocks |= settings.wakers && workspace_of(w)->wait.cause.kind == WAIT_LOCK;
	}
	pay_for_walk(pace, now);
	if (names)
		pay_for_naming(&glance_of(w)->walks_paid_until, now);
	release_workspace(w);
}

static __always_inline void switch_in(const struct task_struct *task, __u64 now, __u32 cpu)
{
	struct thread_times *times = times_of(task);

	if (!times) {
		__u32 pid = task->pid ? process_id(task) : 0;

		if (!wanted(task, pid) || !(times = follow_thread(task, pid, now, cpu)))
			return;
		times->left_at = adopts_threads ? running_since : 0;
		times->walked = true;
	}

	/* Its leaving was missed. */
	if (!times->left_at && times->last_left_at)
		times->skipped_runnable += now - times->counted_to;
	end_block(times, now, cpu);
	times->counted_to = now;
	if (IF_EXTRAS(settings.glances))
		resume_work(task->pid, now);
}

/* A callback of the loop is at least this much deeper in the C stack than the loop's own poll. */
#define CALLBACK_DEPTH 256
#define FULL_CREDIT 255
#define CREDIT_PER_TURN 64
#define COST_OF_EPOLL 100

/*
 * Whether a poll is the event loop's, and not one that a callback makes. A loop always waits in the same
 * call at the same depth. So the usual call earns credit, any other uses it up, and only then takes its
 * place. Loops are the main users of epoll, so that counts for more.
 */
static __always_inline bool is_loops_turn(struct thread_times *times, __u32 kind, __u32 depth)
{
	bool is_epoll = kind == CALL_EPOLL;
	bool is_usual =
	        kind == times->poll_kind && (is_epoll || (__s32)(times->poll_depth - depth) < CALLBACK_DEPTH);
	__u32 cost = is_epoll ? COST_OF_EPOLL : 1;
	__u32 credit = (is_usual ? times->poll_credit : 0) + (is_epoll ? FULL_CREDIT : CREDIT_PER_TURN);

	if (!is_usual && times->poll_credit >= cost) {
		times->poll_credit -= cost;
		return false;
	}
	times->poll_credit = credit < FULL_CREDIT ? credit : FULL_CREDIT;
	times->poll_kind = kind;
	times->poll_depth = depth;
	return true;
}

/* A busy event loop polls without blocking, so only the call itself shows that it has come round. */
static __always_inline void enter_poll(struct thread_times *times, __u64 now)
{
	if (now - times->polled_at >= LONG_BLOCK_NS) {
		struct resume_event event = {.type = EVENT_STRETCH, .time = now, .times = *times};

		if (bpf_ringbuf_output(&ring, &event, sizeof(event), BPF_RB_NO_WAKEUP))
			count(bpf_get_smp_processor_id(), COUNT_LOST_SWITCHES, 1);
	}
	times->polled_at = now;
}

/* The running time that a CPU sample stands for: all of the thread's since its last one. */
static __always_inline __u64 take_running_time(const struct task_struct *task, __u32 pid, __u64 now,
                                               __u32 cpu)
{
	__u32 id = bpf_get_current_pid_tgid();
	struct thread_times *times = bpf_map_lookup_elem(&threads, &id);

	if (!times && !(times = follow_thread(task, pid, now, cpu)))
		return 0;

	end_block(times, now, cpu);

	__u64 running_time = times->running + now - times->counted_to;

	times->running = 0;
	times->counted_to = now;
	return running_time;
}
