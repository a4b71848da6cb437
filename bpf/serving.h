/*
 * --requests: follows what each thread works on, with a glance at each tick and each time that it leaves the
 * CPU. Nothing changes while it is away, so the start and the end of a call or a task are known to a tick of
 * its running time. sockets.h has the turns on sockets.
 *
 * A request gets its name from a stack. So work that has lasted for a moment is walked, and again ever less
 * often, and so are its first sleeps.
 */
#pragma once

#include "glance.h"
#include "waits.h"

/* Each context spends one part in so many of a CPU on glances, and as much on each kind of walk for names. */
#define SERVING_PARTS 50
#define SERVING_BURST_NS 4000000ULL
#define FIRST_WALK_NS 1000000
#define FIRST_BLOCKS 3
/* Work of this age is rare enough to be walked whatever that costs. */
#define ALWAYS_WALKED_NS 8000000
/* A server's own work before it calls a handler, or between two writes of one answer, takes less CPU. */
#define SERVERS_OWN_NS 500000
/* A thread that wakes from a wait for the GIL, and waits again within this time, has run no Python. */
#define SPURIOUS_RUN_NS 15000
/* After a wake-up, user space keeps looking by itself for longer than this. */
#define WAKE_GAP_NS 10000000

static __always_inline bool may_spend(__u64 paid_until, __u64 now)
{
	return paid_until < now + SERVING_BURST_NS * SERVING_PARTS;
}

static __always_inline void pay(__u64 *paid_until, __u64 began, __u32 parts)
{
	*paid_until = (*paid_until > began ? *paid_until : began) + (bpf_ktime_get_ns() - began) * parts;
}

/* User space spends several times as much on each walk as BPF does. */
static __always_inline void pay_for_naming(__u64 *paid_until, __u64 began)
{
	pay(paid_until, began, SERVING_PARTS << settings.thrift);
}

static __always_inline struct thread_work *current_work(void)
{
	__u32 id = bpf_get_current_pid_tgid();

	return bpf_map_lookup_elem(&works, &id);
}

static const struct thread_work no_work;

static __always_inline struct thread_work *adopt_work(__u64 now)
{
	__u32 id = bpf_get_current_pid_tgid();
	struct thread_work *work = bpf_map_lookup_elem(&works, &id);

	if (work)
		return work;
	bpf_map_update_elem(&works, &id, &no_work, BPF_NOEXIST);
	work = bpf_map_lookup_elem(&works, &id);
	if (work)
		work->resumed_at = now;
	return work;
}

/* Sets what the steps of a glance need in place of a whole begin_sample(). */
static __always_inline void begin_glance(struct walk *w, const struct thread_times *times, __u64 since,
                                         __u64 now)
{
	struct glance *g = glance_of(w);

	w->sample.pid = times->pid;
	w->sample.tid = times->tid;
	w->sample.flags = 0;
	w->thread_pointer = thread_pointer((const struct task_struct *)bpf_get_current_task());
	w->max_effort = 0;
	workspace_of(w)->since = since;
	g->now = now;
	g->polls = times->poll_kind;
	g->is_in_poll = times->polls_for_loop;
	g->walkable = g->next_task = 0;
	g->at_call = g->is_leaving = g->is_preempted = g->awaits_gil = false;
}

static __always_inline void send_request_event(struct walk *w, void *event, __u64 size, bool is_news)
{
	struct glance *g = glance_of(w);
	bool wakes = is_news && g->now - g->woke_at >= WAKE_GAP_NS;

	if (wakes)
		g->woke_at = g->now;
	if (bpf_ringbuf_output(&ring, event, size, wake_flags(wakes)))
		count(bpf_get_smp_processor_id(), COUNT_LOST_REQUESTS, 1);
}

static __always_inline void begin_work(struct thread_work *work, __u64 now)
{
	work->since = now;
	work->walk_due = now + FIRST_WALK_NS;
	work->lacks_walk = work->blocks_walked = 0;
}

/* After take_glance. */
STEP(note_call)
{
	const struct task_struct *task = (const struct task_struct *)bpf_get_current_task();
	struct thread_work *work = current_work();
	struct glance *g = glance_of(w);

	if (!work)
		return 0;

	bool is_first = work->call_count != g->requests.call_count;

	if (g->call != work->call || is_first) {
		struct call_event event = {.type = EVENT_CALL,
		                           .pid = w->sample.pid,
		                           .time = g->now,
		                           .tid = w->sample.tid,
		                           .is_job = g->is_job,
		                           .was_brief = work->sightings < 2,
		                           .lacks_walk = work->lacks_walk,
		                           .function = g->function,
		                           .since = is_first ? 0 : work->glanced_at,
		                           .key = g->call};

		if (!work->glanced_at && BPF_CORE_READ(task, start_time) + 2ULL * FIRST_WALK_NS > g->now)
			event.since = BPF_CORE_READ(task, start_time);
		send_request_event(w, &event, sizeof(event), g->call && g->requests.wants_looks);
		work->sightings = 0;
	}
	if (g->call != work->call || g->task != work->task)
		begin_work(work, g->now);
	work->sightings += g->at_call ? 2 : !g->is_preempted;
	work->call = g->call;
	work->task = g->task;
	work->call_count = g->requests.call_count;
	work->glanced_at = g->now;
	return 0;
}

/* After list_tasks. */
STEP(note_tasks)
{
	struct thread_work *work = current_work();
	struct glance *g = glance_of(w);
	__u64 listed = g->list.count;

	if (!work)
		return 0;
	OPAQUE(listed);
	if (listed > MAX_LISTED_TASKS) {
		listed = 0;
		/* It is said again about once a second. */
		g->hash = g->now >> 30;
	}
	if (g->hash != work->list_hash) {
		g->list.type = EVENT_TASKS;
		g->list.pid = w->sample.pid;
		g->list.time = g->now;
		g->list.tid = w->sample.tid;
		g->list.since = work->listed_at;
		send_request_event(w, &g->list,
		                   __builtin_offsetof(struct tasks_event, tasks) +
		                           listed * sizeof(g->list.tasks[0]),
		                   g->requests.wants_looks || !work->listed_at);
	}
	g->walkable = listed;
	g->list_number = ++work->lists;
	work->list_hash = g->hash;
	work->listed_at = g->now;
	return 0;
}

static __always_inline void glance_within_budget(struct walk *w)
{
	struct glance *g = glance_of(w);

	if (!may_spend(g->paid_until, g->now) || !RUN(load_requests, w))
		return;
	RUN(take_glance, w);
	RUN(note_call, w);
	if (g->is_open && (g->polls || g->task) && RUN(list_tasks, w))
		RUN(note_tasks, w);
	pay(&g->paid_until, g->now, SERVING_PARTS);
}

static __always_inline bool wants_walk(struct glance *g, struct thread_work *work, bool sleeps)
{
	if (!work->call && !work->task && (!work->socket || work->done_at))
		return false;
	if (g->now < work->walk_due && !(sleeps && work->blocks_walked < FIRST_BLOCKS))
		return false;
	if (g->now - work->since >= ALWAYS_WALKED_NS && g->now >= work->walk_due)
		return true;
	work->lacks_walk |= !may_spend(g->walks_paid_until, g->now);
	return may_spend(g->walks_paid_until, g->now);
}

/* After begin_glance(), at a tick. Returns whether the thread should be walked. */
STEP(serve_at_tick)
{
	struct thread_work *work = adopt_work(glance_of(w)->now);

	if (!work)
		return 0;
	glance_within_budget(w);
	return wants_walk(glance_of(w), work, false);
}

/* Likewise as it leaves the CPU. */
STEP(serve_at_switch)
{
	struct glance *g = glance_of(w);
	const struct system_call *call = &workspace_of(w)->call;
	struct thread_work *work = adopt_work(g->now);

	if (!work)
		return 0;
	g->is_leaving = true;
	g->at_call = !g->is_preempted && RUN(fetch_user_registers, w) && call->number >= 0;
	g->awaits_gil = g->at_call && awaited_futex(call) - work->gil < work->gil_size;

	bool has_idled = g->awaits_gil && work->is_held_up && g->now - work->resumed_at < SPURIOUS_RUN_NS;

	work->ran += g->now - work->resumed_at;
	work->left_at = g->now;
	work->is_held_up = g->awaits_gil || g->is_preempted;
	if (!has_idled)
		glance_within_budget(w);
	if (has_idled && work->glanced_at == work->resumed_at)
		work->glanced_at = g->now;
	if (has_idled && work->listed_at == work->resumed_at)
		work->listed_at = g->now;
	if (has_idled || (g->at_call && g->is_in_poll && call_kind(call->number) == CALL_EPOLL))
		return 0;
	return wants_walk(g, work, !work->is_held_up);
}

static __always_inline bool is_before_handler(const struct thread_work *work)
{
	return work->socket && !work->done_at && work->is_quiet && work->is_held_up &&
	       work->ran < SERVERS_OWN_NS;
}

/* After any walk that followed one of those two. */
STEP(serve_after_walk)
{
	struct glance *g = glance_of(w);
	struct thread_work *work = current_work();

	if (!work)
		return 0;
	if (w->sample.chain_count) {
		work->gil = w->py.gil;
		work->gil_size = w->py.gil ? w->py.layout.gil_size : 0;
	}
	if (g->now >= work->walk_due)
		work->walk_due = g->now + (g->now - work->since) / 2;
	if (!g->is_leaving)
		return 0;
	work->is_held_up |= w->sample.chain_count && w->sample.chains[0].flags & CHAIN_AWAITS_GIL;
	work->blocks_walked += !work->is_held_up && work->blocks_walked < FIRST_BLOCKS;
	if (is_before_handler(work))
		w->sample.request = BEFORE_REQUEST;
	return 0;
}

static __always_inline void resume_work(__u32 id, __u64 now)
{
	struct thread_work *work = bpf_map_lookup_elem(&works, &id);

	if (!work)
		return;
	if (is_before_handler(work))
		work->held_up += now - work->left_at;
	work->is_quiet &= work->is_held_up;
	work->resumed_at = now;
	if (work->glanced_at == work->left_at)
		work->glanced_at = now;
	if (work->listed_at == work->left_at)
		work->listed_at = now;
}
