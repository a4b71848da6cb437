#include "kernel/breakpoints.h"

#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "kernel/preflight.h"
#include "process/procfs.h"

#define PARTS_IF_ASKED 40
#define PARTS_IF_UNASKED 100
#define BURST (20 * NS_PER_MS)
#define DEBUG_REGISTERS 4
/* A span lasts until the target has had this much time of its own, which covers several of its bursts. */
#define SPAN (5 * NS_PER_MS)
#define LONGEST_SPAN (400 * NS_PER_MS)
#define DEAREST_SPAN (60 * NS_PER_MS)
/* A last pause that is this part of the recording is worth a warning. */
#define NOTABLE_PARTS 10
#define BUSY_POLL (5 * NS_PER_MS)
#define IDLE_POLL (20 * NS_PER_MS)
/* Any error in the cost of a hit is multiplied by the slowing. */
#define ROUGH_SLOWING 5
#define MOST_SLOWING 20
#define TRIAL_ROUNDS 5
#define TRIAL_HITS 10

struct usage {
	u64 cpu_time;
	u64 hits;
};

/* The kernel counts a hit even if it then passes over the program, as it does during a call on a BPF map. */
static void close_thread(struct breakpoints *b, struct armed_thread *thread)
{
	u64 hits = 0;

	if (!thread->is_clock && read(thread->fd, &hits, sizeof(hits)) == sizeof(hits))
		b->counted += hits;
	fd_release(&thread->fd);
}

static int open_clock(u32 tid)
{
	struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
	                               .size = sizeof(attr),
	                               .config = PERF_COUNT_SW_TASK_CLOCK,
	                               .inherit = 1,
	                               .remove_on_exec = 1};
	int fd = (int)syscall(SYS_perf_event_open, &attr, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

static int open_one(const struct event *event, u64 address, u32 tid, int program, bool is_on)
{
	struct perf_event_attr attr = {.type = PERF_TYPE_BREAKPOINT,
	                               .size = sizeof(attr),
	                               .sample_period = 1,
	                               .bp_type = event->access,
	                               .bp_addr = address,
	                               .bp_len = event->length,
	                               .disabled = 1,
	                               .inherit = 1,
	                               .remove_on_exec = 1,
	                               .exclude_kernel = 1,
	                               .exclude_hv = 1};
	int fd = (int)syscall(SYS_perf_event_open, &attr, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);

	if (fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_BPF, program) == 0 &&
	    (!is_on || ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) == 0))
		return fd;

	int code = errno;

	fd_release(&fd);
	return -code;
}

static int explain(const struct event *event, u32 pid, int code, struct error *error)
{
	if (preflight_explain_denial("set a breakpoint", code, error))
		return -code;
	if (code == ENOSPC)
		return FAIL(error, code,
		            "the event '%s' needs a debug register, and process %u has none free; detach its "
		            "debugger, or end the other recording that has them",
		            event->name, pid);
	if (code == EMFILE)
		return FAIL(
		        error, code,
		        "the event '%s' takes a descriptor for each thread of process %u; raise 'ulimit -n'",
		        event->name, pid);
	return FAIL(error, code,
	            "the event '%s' needs a breakpoint that ends with its program, which this kernel "
	            "refuses: %s; it takes Linux 5.13 or later with CONFIG_HAVE_HW_BREAKPOINT",
	            event->name, strerror(code));
}

static int by_value(const void *a, const void *b)
{
	return COMPARE(*(const u64 *)a, *(const u64 *)b);
}

static __attribute__((noinline)) void trial_function(void)
{
	__asm__ volatile("");
}

/* A hit takes 1 microsecond on some machines and 20 on others, and on a shared host that changes by the
 * second. */
static u64 measure_hit(struct breakpoints *b)
{
	u64 costs[TRIAL_ROUNDS];

	for (size_t round = 0; round < COUNT(costs); round++) {
		u64 began = clock_read(CLOCK_MONOTONIC);

		for (int i = 0; i < TRIAL_HITS; i++)
			trial_function();
		costs[round] = (clock_read(CLOCK_MONOTONIC) - began) / TRIAL_HITS;
	}
	qsort(costs, COUNT(costs), sizeof(*costs), by_value);
	b->load = programs_breakpoint_load(b->programs);
	programs_forget_watched(b->programs);
	return costs[COUNT(costs) / 2];
}

/* Returns how many there are. */
static u32 find_last(const struct event_list *events, u32 *last)
{
	u32 count = 0;

	for (u32 i = 0; i < events->len; i++) {
		count += is_breakpoint(events->items[i].setting.kind);
		*last = is_breakpoint(events->items[i].setting.kind) ? i : *last;
	}
	return count;
}

int breakpoints_check(const struct event_list *events, struct error *error)
{
	u32 last = 0;
	u32 count = find_last(events, &last);

	if (!count)
		return 0;
	if (count > DEBUG_REGISTERS)
		return FAIL(error, E2BIG,
		            "the event '%s' is one breakpoint too many, as a thread has %d debug registers; "
		            "record it apart",
		            events->items[last].name, DEBUG_REGISTERS);
#ifdef ARCH_X86_64
	SCOPED(fd_release) int fd = open_clock(0);

	return fd < 0 ? explain(&events->items[last], (u32)getpid(), -fd, error) : 0;
#else
	return FAIL(error, ENOTSUP,
	            "the event '%s' is a breakpoint, on which some aarch64 kernels make the target repeat "
	            "one instruction for ever, so it is offered on x86-64 alone",
	            events->items[last].name);
#endif
}

int breakpoints_open(struct breakpoints *b, const struct event_list *events, struct programs *programs,
                     struct error *error)
{
	u64 seed = clock_read(CLOCK_MONOTONIC);
	u32 last = 0;
	bool has_any = find_last(events, &last);

	*b = (struct breakpoints){
	        events,
	        programs,
	        .pauses = HASHMAP(u64, struct usage),
	        .budget = {events->is_unasked ? PARTS_IF_UNASKED : PARTS_IF_ASKED, .burst = BURST},
	        .due = has_any ? 0 : UINT64_MAX,
	        .random = {(u16)(seed >> 32), (u16)(seed >> 16), (u16)seed},
	        .is_on = true};
	if (!has_any)
		return 0;

	int fd = open_one(&(struct event){.access = HW_BREAKPOINT_X, .length = sizeof(long)},
	                  (u64)trial_function, 0, programs_event_program(programs, last), true);

	if (fd < 0)
		return explain(&events->items[last], (u32)getpid(), -fd, error);
	vec_push(&b->trials, (struct armed_thread){.fd = fd});
	b->hit_cost = measure_hit(b);
	return 0;
}

void breakpoints_close(struct breakpoints *b)
{
	vec_for(thread, &b->armed)
		fd_release(&thread->fd);
	vec_for(thread, &b->trials)
		fd_release(&thread->fd);
	vec_free(&b->trials);
	vec_free(&b->armed);
	hashmap_free(&b->pauses);
	vec_free(&b->spans);
}

/* Returns the errno of a failure. A thread that has ended is none. */
static int keep(struct breakpoints *b, u64 owner, int fd, bool is_clock)
{
	if (fd >= 0)
		vec_push(&b->armed, (struct armed_thread){owner, 0, fd, is_clock});
	return fd >= 0 || fd == -ESRCH ? 0 : -fd;
}

int breakpoints_arm(struct breakpoints *b, const u64 *addresses, u32 pid, u64 owner, struct error *error)
{
	SCOPED(mem_release) char *directory = mem_format("/proc/%u/task", pid);
	const struct event *event = b->events->items;
	id_vec threads = {0};
	int code = 0;

	proc_list(directory, &threads);
	vec_for(tid, &threads) {
		for (u32 i = 0; !code && i < b->events->len; i++) {
			if (!is_breakpoint(b->events->items[i].setting.kind))
				continue;
			event = &b->events->items[i];
			code = keep(b, owner,
			            open_one(event, addresses[i], *tid,
			                     programs_event_program(b->programs, i), b->is_on),
			            false);
		}
		if (!code && !b->events->count)
			code = keep(b, owner, open_clock(*tid), true);
	}
	vec_free(&threads);
	return code ? explain(event, pid, code, error) : 0;
}

void breakpoints_disarm(struct breakpoints *b, u64 owner)
{
	size_t kept = 0;

	vec_for(thread, &b->armed) {
		if (thread->owner == owner)
			close_thread(b, thread);
		else
			b->armed.items[kept++] = *thread;
	}
	b->armed.len = kept;
}

/* Fills `usages` with what each owner has done since the last switching. That interrupts each thread, and is
 * paid for. */
static void switch_all(struct breakpoints *b, bool is_on, u64 now, struct hashmap *usages)
{
	hashmap_free(usages);
	vec_for(thread, &b->armed) {
		struct usage *usage = hashmap_put(usages, &thread->owner);
		u64 before = thread->value;

		if (!thread->is_clock && !is_on)
			ioctl(thread->fd, PERF_EVENT_IOC_DISABLE, 0);
		if (read(thread->fd, &thread->value, sizeof(thread->value)) == sizeof(thread->value))
			*(thread->is_clock ? &usage->cpu_time : &usage->hits) += thread->value - before;
		if (!thread->is_clock && is_on)
			ioctl(thread->fd, PERF_EVENT_IOC_ENABLE, 0);
	}
	b->is_on = is_on;
	budget_spend(&b->budget, now, now + b->armed.len * b->hit_cost);
}

static u64 cost_since(const struct breakpoints *b, struct breakpoint_load before)
{
	return (b->load.hits - before.hits) * b->hit_cost + b->load.walk_time - before.walk_time;
}

/* A watch for growth is there for its lines. */
static bool wants_figures(const struct breakpoints *b)
{
	return b->events->items[0].setting.kind != SOURCE_GROWTH && !b->events->is_unasked;
}

static void pause_all(struct breakpoints *b, u64 now, s64 lead)
{
	SCOPED(hashmap_free) struct hashmap usages = HASHMAP(u64, struct usage);

	switch_all(b, false, now, &usages);

	u64 ended = clock_read(CLOCK_MONOTONIC) - (u64)lead;
	double walking = (double)(b->load.walk_time - b->load_before_span.walk_time) /
	                 (double)MAX(b->load.hits - b->load_before_span.hits, 1);
	double each = walking + (double)(b->hit_cost + measure_hit(b)) / 2;

	hashmap_for(struct usage, usage, &usages) {
		const u64 *owner = hashmap_key(&usages, usage);
		const struct usage *pause = hashmap_find(&b->pauses, owner);
		double own = MAX((double)usage->cpu_time - (double)usage->hits * each,
		                 (double)usage->cpu_time / MOST_SLOWING);

		if (wants_figures(b) && b->span_start && own * ROUGH_SLOWING < (double)usage->cpu_time)
			notice_once("warning: a breakpoint is hit so often that the estimates may be off by "
			            "half or more; -c 1 counts all, and slows the target several times over");
		if (b->span_start && pause && usage->hits && own > 0)
			vec_push(&b->spans, (struct sampled_span){b->span_start, ended, *owner,
			                                          1 + (double)pause->cpu_time / own});
	}
	b->span_start = 0;
	b->paused_at = now;
}

static void resume_all(struct breakpoints *b, u64 now)
{
	b->hit_cost = measure_hit(b);
	b->span_start = now;
	b->load_before_span = b->load;
	switch_all(b, true, now, &b->pauses);
	b->due = now + SPAN;

	u64 cpu_time = 1;

	hashmap_for(struct usage, usage, &b->pauses)
		cpu_time += usage->cpu_time;
	/* A target that mostly sleeps takes longer to have that much. */
	b->span_length =
	        (u64)MIN(SPAN * MAX((double)(now - b->paused_at) / (double)cpu_time, 1), LONGEST_SPAN);
}

void breakpoints_step(struct breakpoints *b, s64 lead, bool is_last)
{
	u64 now = clock_read(CLOCK_MONOTONIC) - (u64)lead;
	struct breakpoint_load before = b->load;

	if (b->due == UINT64_MAX || (now < b->due && !is_last))
		return;
	if (!b->is_on && !is_last) {
		resume_all(b, now);
		return;
	}
	b->started_at = b->started_at ? b->started_at : now;
	if (wants_figures(b) && !b->is_on && (now - b->paused_at) * NOTABLE_PARTS > now - b->started_at)
		notice("warning: breakpoints were off for the last %.1f s, which no figure includes; record "
		       "for longer",
		       (double)(now - b->paused_at) / NS_PER_S);
	b->load = programs_breakpoint_load(b->programs);
	budget_spend(&b->budget, now, now + cost_since(b, before));
	b->due = is_last ? UINT64_MAX : now + (cost_since(b, before) ? BUSY_POLL : IDLE_POLL);
	if (b->span_start && !is_last && cost_since(b, b->load_before_span) < DEAREST_SPAN &&
	    now < b->span_start + b->span_length + cost_since(b, b->load_before_span))
		return;
	if (!b->span_start && (is_last || b->events->count || budget_free_at(&b->budget) <= now))
		return;
	pause_all(b, now, lead);
	if (is_last)
		return;
	if (budget_free_at(&b->budget) > now) {
		b->due = now + (u64)((double)(budget_free_at(&b->budget) - now) * (0.5 + erand48(b->random)));
		return;
	}
	resume_all(b, now);
	b->span_start = 0;
}

u64 breakpoints_finish(struct breakpoints *b)
{
	vec_for(thread, &b->armed)
		close_thread(b, thread);
	vec_for(thread, &b->trials)
		close_thread(b, thread);
	b->armed.len = b->trials.len = 0;
	return b->counted - MIN(b->counted, programs_breakpoint_load(b->programs).hits);
}

double breakpoints_factor(const struct breakpoints *b, u64 time, u64 owner)
{
	if (b->span_start && time >= b->span_start)
		return 0;
	for (size_t i = b->spans.len; i-- && b->spans.items[i].end >= time;)
		if (b->spans.items[i].owner == owner && b->spans.items[i].start <= time)
			return b->spans.items[i].factor;
	return 1;
}

void breakpoints_tidy(struct breakpoints *b, u64 time)
{
	size_t kept = 0;

	vec_for(span, &b->spans)
		if (span->end >= time)
			b->spans.items[kept++] = *span;
	b->spans.len = kept;
}
