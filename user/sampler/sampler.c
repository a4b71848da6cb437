#include "sampler/sampler.h"

#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "kernel/perf_events.h"
#include "kernel/preflight.h"
#include "kernel/usercopy_bug.h"
#include "sampler/sleepers.h"
#include "sampler/tasks.h"
#include "targets/given_pids.h"

#define TICK NS_PER_S
/* Other people's forks and execs wake us too. This keeps a storm of them cheap. */
#define NAP_US 2000
/* How far the profile's tables may grow. Programs have few hot names, so many more are a sign of churn. */
#define MAX_NEW_BYTES (8U << 20)
#define MAX_NEW_NAMES 8192
/* How long the start waits for Python to appear and for its tables, and the end for any tables. */
#define WAIT_FOR_PYTHON (500 * NS_PER_MS)
#define WAIT_AT_START (100 * NS_PER_MS)
#define WAIT_AT_END (120 * NS_PER_S)
/* Our work is small and bounded, but a new process's first samples depend on its being prompt. */
#define NICENESS (-15)

struct sampler {
	const struct sampler_options *options;
	struct profile profile;
	struct given_pids given;
	struct programs *programs;
	struct perf_events events;
	struct modules modules;
	struct tracker tracker;
	struct pipeline pipeline;
	byte_vec records;
	struct sleepers sleepers;
	int epoll;
	s64 time_namespace_offset;
	u64 next_tick;
	u64 next_sweep;
	u64 skipped_walks;
	size_t kept_bytes; /* What the profile held just after it was last cleared. */
	size_t kept_names;
	bool running;
};

/* The kernel's own monotonic clock, which BPF and perf use whatever our time namespace. */
static u64 kernel_time(const struct sampler *s)
{
	return clock_read(CLOCK_MONOTONIC) - (u64)s->time_namespace_offset;
}

static s64 time_namespace_offset(void)
{
	SCOPED(mem_release) char *offsets = file_read("/proc/self/timens_offsets", 256, NULL);
	char *at = offsets ? strstr(offsets, "monotonic") : NULL;
	s64 seconds = at ? strtoll(at + strlen("monotonic"), &at, 10) : 0;

	return at ? seconds * (s64)NS_PER_S + strtoll(at, NULL, 10) : 0;
}

static bool is_timed(const struct sampler *s)
{
	return mode_info(s->options->mode)->is_timed;
}

static struct programs_options programs_options_for(const struct sampler *s)
{
	const struct sampler_options *options = s->options;
	bool host_wide = options->selection.host_wide;
	u64 cpus = (u64)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
	/* A quarter of a second of typical samples. */
	u64 wanted = options->ring_bytes
	                     ? options->ring_bytes
	                     : MAX(cpus * (options->hz + (is_timed(s) ? 1500 : 0)) * 400, 4U << 20);
	struct programs_options limits = {.settings = {.timed = is_timed(s), .async = options->async},
	                                  .verifier_logs = options->verifier_logs,
	                                  .tracked = host_wide ? 32768 : 16384,
	                                  .threads = is_timed(s) ? 32768 : 0,
	                                  .ring_bytes = (u32)sysconf(_SC_PAGESIZE)};
	id_vec pids = {0};

	selection_expand(&options->selection, &pids);
	limits.configs = host_wide ? 4096 : (u32)MIN(MAX(2 * pids.len, 1024), 8192);
	vec_free(&pids);
	while (limits.ring_bytes < wanted && limits.ring_bytes < (options->ring_bytes ? 1U << 30 : 64U << 20))
		limits.ring_bytes *= 2;
	return limits;
}

static int check_host(const struct sampler_options *options, struct error *error)
{
	int result = preflight_privileges(error);

	result = result ? result : preflight_btf(error);
	result = result ? result : preflight_lockdown(error);
	return result || options->ignore_kernel_bug ? result : usercopy_bug_check(error);
}

static void watch(struct sampler *s, int fd, u32 flags)
{
	epoll_ctl(s->epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN | flags});
}

void sampler_watch(struct sampler *s, int fd)
{
	watch(s, fd, 0);
}

static void count_and_reset(struct sampler *s, enum counter_id id, u64 *amount)
{
	counters_add(&s->profile.counters, id, *amount);
	*amount = 0;
}

static void update_counters(struct sampler *s)
{
	programs_count(s->programs, &s->profile.counters);
	count_and_reset(s, COUNTER_THROTTLED, &s->events.throttled);
}

static size_t names_in(const struct profile *profile)
{
	return profile->strings.len + profile->threads.len;
}

static void tick(struct sampler *s, u64 now)
{
	s->next_tick = now + TICK;
	/* Some sample will want them. By now the tables that are more urgent are done. */
	if (s->running)
		modules_require(&s->modules, s->modules.kernel, 0);
	if (is_timed(s) && s->running)
		sleepers_report(&s->sleepers, now);

	u64 complete_to = backlog_complete_to(&s->pipeline.backlog, now);

	timesheet_flush(&s->pipeline.timesheet, complete_to);
	owners_tidy(&s->pipeline.owners, complete_to);
	tracker_tidy(&s->tracker);
	perf_events_follow_cpus(&s->events);
	update_counters(s);
	if (s->running && (profile_size(&s->profile) > s->kept_bytes + MAX_NEW_BYTES ||
	                   names_in(&s->profile) > s->kept_names + MAX_NEW_NAMES))
		sampler_clear_profile(s);
}

static void sweep(struct sampler *s, u64 now)
{
	u64 skipped = programs_skipped_walks(s->programs);

	s->next_sweep = now + SLEEPERS_INTERVAL;
	if (skipped != s->skipped_walks && !sleepers_sweep(&s->sleepers))
		s->skipped_walks = skipped;
}

/* The ring first: then every process event that a sample depends on is applied before the sample is. */
static void work(struct sampler *s)
{
	u64 before = s->tracker.now;
	u64 relevant = s->tracker.relevant_events;
	bool probed = false;

	s->records.len = 0;
	programs_drain(s->programs, &s->records);

	u64 now = s->tracker.now = kernel_time(s);
	size_t events = perf_events_drain(&s->events, now, tracker_apply, &s->tracker);

	if (s->events.missed)
		tracker_scan(&s->tracker, before);
	count_and_reset(s, COUNTER_RESCANS, &s->events.missed);

	bool loaded = modules_collect(&s->modules, &probed);

	if (probed || (loaded && !s->running))
		tracker_touch_all(&s->tracker, !s->running);
	tracker_update(&s->tracker);
	pipeline_take_all(&s->pipeline, &s->records);
	backlog_retry(&s->pipeline.backlog, false);
	if (is_timed(s) && s->running && now >= s->next_sweep)
		sweep(s, now);
	tracker_update(&s->tracker);
	if (now >= s->next_tick)
		tick(s, now);
	if (events && relevant == s->tracker.relevant_events)
		usleep(NAP_US);
}

static void wait_and_work(struct sampler *s, u64 deadline)
{
	struct epoll_event ready[64];
	u64 until =
	        MIN(deadline, is_timed(s) && s->running ? MIN(s->next_tick, s->next_sweep) : s->next_tick);
	u64 now = kernel_time(s);

	if (s->tracker.queue.len)
		until = MIN(until, now + NAP_US * NS_PER_US);
	/* Events that were too new for the last round have had their wake-up. */
	epoll_wait(s->epoll, ready, COUNT(ready),
	           s->events.queue.len || until <= now ? 0 : (int)((until - now) / NS_PER_MS + 1));
	work(s);
}

static int find_processes(struct sampler *s, struct error *error)
{
	const struct selection *selection = &s->options->selection;
	u64 began = s->tracker.now = kernel_time(s);

	tracker_scan(&s->tracker, 0);
	work(s);
	if (!selection->pids.len)
		return 0;
	while (!s->tracker.saw_python && !selection->all_processes && !given_pids_have_ended(&s->given) &&
	       kernel_time(s) < began + WAIT_FOR_PYTHON)
		wait_and_work(s, began + WAIT_FOR_PYTHON);

	int result = given_pids_check_python(&s->tracker, error);

	while (!result && modules_busy(&s->modules) && kernel_time(s) < began + WAIT_AT_START)
		wait_and_work(s, began + WAIT_AT_START);
	return result;
}

static int open_kernel_side(struct sampler *s, struct error *error)
{
	const struct sampler_options *options = s->options;

	s->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (s->epoll < 0)
		return FAIL(error, errno, "cannot create an epoll descriptor: %s; raise 'ulimit -n'",
		            strerror(errno));

	struct programs_options wanted = programs_options_for(s);
	int result = selection_to_settings(&options->selection, &wanted.settings, error);

	result = result ? result : programs_open(&s->programs, &wanted, error);
	if (result)
		return result;
	modules_init(&s->modules,
	             (struct module_options){programs_tables(s->programs), options->python_version,
	                                     options->native_lines},
	             &s->profile.counters);
	result = modules_start(&s->modules, error);
	if (result)
		return result;
	watch(s, programs_ring(s->programs), EPOLLET);
	watch(s, job_queue_fd(s->modules.jobs), EPOLLET);
	watch(s, job_queue_fd(s->modules.kernel_jobs), EPOLLET);
	vec_for(fd, &s->given.fds)
		watch(s, *fd, EPOLLET);
	return perf_events_open(&s->events,
	                        mode_info(options->mode)->sees_running ? s->profile.info.period : 0,
	                        programs_timer_program(s->programs), s->epoll, error);
}

int sampler_open(struct sampler **out, const struct sampler_options *options, sample_fn *visit, void *context,
                 struct error *error)
{
	struct sampler *s = *out = NEW(struct sampler);
	struct utsname host;

	*s = (struct sampler){
	        .options = options, .epoll = -1, .time_namespace_offset = time_namespace_offset()};
	profile_init(&s->profile);
	uname(&host);
	snprintf(s->profile.info.host, sizeof(s->profile.info.host), "%s", host.nodename);
	s->profile.info.mode = options->mode;
	s->profile.info.period = NS_PER_S / options->hz;
	s->profile.info.clock_offset = clock_read(CLOCK_REALTIME) - kernel_time(s);
	s->next_tick = kernel_time(s) + TICK;
	preflight_raise_limits();
	setpriority(PRIO_PROCESS, 0, NICENESS);

	int result = proc_check(error);

	result = result ? result : given_pids_open(&s->given, &options->selection, error);
	result = result ? result : check_host(options, error);
	result = result ? result : open_kernel_side(s, error);
	if (result)
		return result;
	tracker_init(
	        &s->tracker,
	        (struct tracker_options){&options->selection, options->async, options->mode == MODE_GIL_WAIT},
	        programs_process_maps(s->programs), &s->modules, &s->profile.counters);
	pipeline_init(&s->pipeline, &s->profile, &s->tracker, visit, context);
	s->sleepers = (struct sleepers){s->programs, &s->tracker, user_walker_new(&s->modules), &s->pipeline,
	                                options->async};
	return find_processes(s, error);
}

void sampler_close(struct sampler *s)
{
	if (!s)
		return;
	perf_events_close(&s->events);
	user_walker_free(s->sleepers.walker);
	pipeline_free(&s->pipeline);
	tracker_free(&s->tracker);
	modules_free(&s->modules);
	programs_close(s->programs);
	given_pids_close(&s->given);
	profile_free(&s->profile);
	vec_free(&s->records);
	fd_release(&s->epoll);
	free(s);
}

struct profile *sampler_profile(struct sampler *s)
{
	return &s->profile;
}

void sampler_clear_profile(struct sampler *s)
{
	pipeline_clear_profile(&s->pipeline);
	s->kept_bytes = profile_size(&s->profile);
	s->kept_names = names_in(&s->profile);
}

int sampler_start(struct sampler *s, struct error *error)
{
	u64 now = kernel_time(s);

	s->profile.info.started = s->profile.info.ended = now + s->profile.info.clock_offset;
	s->next_tick = now + TICK;
	s->running = true;
	programs_run(s->programs, now);
	return is_timed(s) ? sleepers_start(&s->sleepers, now, error) : 0;
}

u64 sampler_step(struct sampler *s, u64 deadline)
{
	wait_and_work(s, deadline - MIN(deadline, s->profile.info.clock_offset));
	return s->tracker.now + s->profile.info.clock_offset;
}

u64 sampler_stop(struct sampler *s)
{
	s->next_sweep = 0;
	work(s);
	programs_run(s->programs, 0);
	s->running = false;

	u64 stopped = kernel_time(s);

	/* A program that is under way on another CPU ends within this. */
	usleep(NAP_US);
	do
		work(s);
	while (s->records.len);
	if (is_timed(s))
		sleepers_finish(&s->sleepers, stopped);
	while (!backlog_is_empty(&s->pipeline.backlog) && modules_busy(&s->modules) &&
	       kernel_time(s) < stopped + WAIT_AT_END)
		wait_and_work(s, stopped + WAIT_AT_END);
	backlog_retry(&s->pipeline.backlog, true);
	timesheet_flush(&s->pipeline.timesheet, stopped + WAIT_AT_END);
	update_counters(s);
	return s->profile.info.ended = stopped + s->profile.info.clock_offset;
}

bool sampler_targets_ended(const struct sampler *s)
{
	return given_pids_have_ended(&s->given);
}

bool sampler_saw_python(const struct sampler *s)
{
	return s->tracker.saw_python;
}

void sampler_list_tasks(struct sampler *s, sample_fn *visit, void *context)
{
	tracker_for(target, &s->tracker)
		tasks_list(target, s->sleepers.walker, &s->pipeline.resolver, &s->pipeline.owners,
		           s->tracker.now, visit, context);
}
