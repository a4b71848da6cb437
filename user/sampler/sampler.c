#include "sampler/sampler.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/signals.h"
#include "kernel/event_sources.h"
#include "kernel/preflight.h"
#include "kernel/process_events.h"
#include "kernel/timers.h"
#include "requests/settle.h"
#include "sampler/looks.h"
#include "sampler/pace.h"
#include "sampler/setup.h"
#include "sampler/sleepers.h"
#include "sampler/supplies.h"
#include "targets/given_pids.h"
#include "targets/memory_limit.h"
#include "targets/near_miss.h"

/* Ticks come at random, so that our own work keeps step with nothing. They are never more than a second
 * apart. */
#define TICK_SPREAD (NS_PER_S - TIMERS_INTERVAL)
#define MOMENT (2 * NS_PER_MS)
/* Source and classes are read from the process as its samples arrive, which must be before it ends. */
#define WHILE_IT_LIVES (50 * NS_PER_MS)
/* Looking for blocks without a stack takes longer the more threads there are. */
#define SWEEP_BUDGET ((struct budget){.parts = 10, .burst = 5 * NS_PER_MS})
/* How far the profile's tables may grow. Programs have few hot names, so many more are a sign of churn. */
#define MAX_NEW_BYTES (8U << 20)
#define MAX_NEW_NAMES 8192
/* How long the start waits for slow files, for Python to appear and for its tables; and the end for any
 * tables. */
#define WAIT_FOR_FILES (10 * NS_PER_S)
#define WAIT_FOR_PYTHON (500 * NS_PER_MS)
#define WAIT_AT_START NS_PER_S
#define WAIT_AT_END (120 * NS_PER_S)
#define WAIT_FOR_SLEEPERS (500 * NS_PER_MS)
#define WAIT_FOR_HUNG_JOB NS_PER_S
#define WAIT_AFTER_SIGNAL NS_PER_S
#define LOOK_FOR_SIGNALS (100 * NS_PER_MS)
/* Our work is small and bounded, but a new process's first samples depend on its being prompt. */
#define NICENESS (-15)

struct sampler {
	const struct sampler_options *options;
	struct profile profile;
	struct given_pids given;
	struct programs *programs;
	struct process_events events;
	struct timers timers;
	struct event_sources sources;
	struct modules modules;
	struct tracker tracker;
	struct pipeline pipeline;
	byte_vec records;
	struct sleepers sleepers;
	struct tasks tasks;
	struct looks looks;
	struct supplies supplies;
	int epoll;
	s64 clock_lead;
	u64 next_tick;
	u64 next_sweep;
	struct pace pace;
	struct budget sweep_budget;
	size_t kept_bytes; /* What the profile held just after it was last cleared. */
	size_t kept_names;
	bool running;
	bool has_stopped; /* Every record is in, so later process events would only make more work. */
};

/* The kernel's own monotonic clock, which BPF and perf use whatever our time namespace. */
static u64 kernel_time(const struct sampler *s)
{
	return clock_read(CLOCK_MONOTONIC) - (u64)s->clock_lead;
}

static bool is_timed(const struct sampler *s)
{
	return mode_info(s->options->mode)->is_timed;
}

static void watch(struct sampler *s, int fd, u32 flags)
{
	epoll_ctl(s->epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN | flags});
}

void sampler_watch(struct sampler *s, int fd)
{
	watch(s, fd, 0);
}

static size_t names_in(const struct profile *profile)
{
	return profile->strings.len + profile->threads.len;
}

static void tick(struct sampler *s, u64 now)
{
	s->next_tick =
	        now + TIMERS_INTERVAL - TICK_SPREAD + (u64)nrand48(s->timers.random) % (2 * TICK_SPREAD);
	/* Some sample will want them. By now the tables that are more urgent are done. */
	if (s->running)
		modules_require(&s->modules, s->modules.kernel, 0);
	if (is_timed(s) && s->running)
		sleepers_report(&s->sleepers, now);

	u64 complete_to = backlog_complete_to(&s->pipeline.backlog, now);

	pipeline_flush(&s->pipeline, complete_to);
	if (s->running)
		settle_requests(&s->pipeline.requests, complete_to);
	owners_tidy(&s->pipeline.owners, complete_to);
	traps_tidy(&s->pipeline.traps, &s->tracker, complete_to);
	tracker_tidy(&s->tracker);
	memory_limit_enforce(&s->tracker,
	                     s->options->memory_limit ? s->options->memory_limit : SAMPLER_MEMORY_LIMIT);
	process_events_follow_cpus(&s->events, &s->timers.set);
	timers_tend(&s->timers, kernel_time(s), &s->profile.counters);
	event_sources_tend(&s->sources, &s->profile.counters);
	programs_count(s->programs, &s->profile.counters);
	if (s->running && (profile_size(&s->profile) > s->kept_bytes + MAX_NEW_BYTES ||
	                   names_in(&s->profile) > s->kept_names + MAX_NEW_NAMES))
		sampler_clear_profile(s);
}

static void sweep(struct sampler *s)
{
	u64 began = kernel_time(s);
	u64 cpu_before = clock_read(CLOCK_THREAD_CPUTIME_ID);

	sleepers_sweep(&s->sleepers, began);
	budget_spend(&s->sweep_budget, began, began + clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_before);
	s->next_sweep = MAX(began + SLEEPERS_INTERVAL, budget_free_at(&s->sweep_budget));
}

static size_t apply_events(struct sampler *s)
{
	u64 before = s->tracker.now;

	s->tracker.now = kernel_time(s);
	if (s->has_stopped)
		return 0;

	size_t events = process_events_drain(&s->events, s->tracker.now, tracker_apply, &s->tracker);

	if (s->events.missed)
		tracker_scan(&s->tracker, before);
	counters_add(&s->profile.counters, COUNTER_RESCANS, s->events.missed);
	s->events.missed = 0;
	return events;
}

static void follow_processes(struct sampler *s)
{
	u64 began = kernel_time(s);
	u64 cpu_before = clock_read(CLOCK_PROCESS_CPUTIME_ID);
	u64 pythons_before = s->tracker.pythons_found;
	bool probed = false;

	if (pace_listens(&s->pace, began))
		process_events_listen(&s->events);

	size_t events = apply_events(s);
	bool are_ours = s->tracker.queue.len || s->options->selection.host_wide;
	bool loaded = modules_collect(&s->modules, &probed);

	if (probed || (loaded && !s->running))
		tracker_touch_all(&s->tracker, !s->running);
	tracker_update(&s->tracker);
	if (events) {
		u64 ended = kernel_time(s);
		/* Waiting for a CPU or a disk is no work. Files are opened on another thread, whose time
		 * counts. */
		u64 cost = MIN(ended - began, clock_read(CLOCK_PROCESS_CPUTIME_ID) - cpu_before);

		/* A new Python is what we are here for, so finding one is free. */
		pace_spend(&s->pace, are_ours,
		           pythons_before == s->tracker.pythons_found ? ended - cost : ended, ended);
	}
	s->tracker.is_hurried = pace_is_hurried(&s->pace, s->tracker.now);
}

static void tend_breakpoints(struct sampler *s)
{
	struct error error;

	if (traps_follow(&s->pipeline.traps, &s->tracker, &error))
		notice_once("warning: %s", error.text);
	breakpoints_step(&s->pipeline.traps.breakpoints, s->clock_lead, false);
}

/* The ring first: then every process event that a sample depends on is applied before the sample is. */
static void take_records(struct sampler *s)
{
	size_t total = 0;

	for (bool has_more = true; has_more;) {
		has_more = programs_drain(s->programs, &s->records, &total);
		follow_processes(s);
		if (s->running) {
			tend_breakpoints(s);
			askers_step(&s->pipeline.askers, kernel_time(s));
		}
		pipeline_take_all(&s->pipeline, &s->records);
		if (has_more)
			backlog_retry(&s->pipeline.backlog, false);
	}
}

static void work(struct sampler *s)
{
	take_records(s);
	if (s->running)
		looks_step(&s->looks);
	file_notes_step(&s->pipeline.resolver.frames.files);
	backlog_retry(&s->pipeline.backlog, false);
	sleepers_read(&s->sleepers);
	tasks_step(&s->tasks, kernel_time(s));
	file_notes_step(&s->pipeline.resolver.frames.files);
	if (s->tracker.now >= s->next_sweep)
		sweep(s);
	tracker_update(&s->tracker);
	if (s->running) {
		gauges_read(&s->pipeline.gauges, &s->tracker, s->tracker.now, false);
		supplies_read(&s->supplies, &s->tracker, s->tracker.now, false);
	}
	if (s->tracker.now >= s->next_tick)
		tick(s, s->tracker.now);
}

static bool is_woken_before(struct sampler *s, u64 until)
{
	struct epoll_event ready[64];
	u64 now = kernel_time(s);

	return epoll_wait(s->epoll, ready, COUNT(ready),
	                  until <= now ? 0 : (int)((until - now) / NS_PER_MS + 1));
}

/* When the next round of work is due, unless an event comes first. */
static u64 next_work(struct sampler *s, u64 deadline)
{
	const struct gauges *gauges = &s->pipeline.gauges;
	u64 now = kernel_time(s);
	u64 until = MIN(MIN(deadline, s->tasks.due), MIN(s->next_tick, s->next_sweep));

	if (s->running)
		until = MIN(until, MIN(MIN(s->pipeline.askers.due, s->looks.due),
		                       s->pipeline.traps.breakpoints.due));
	if (s->options->keeps_source || s->options->classes)
		until = MIN(until, now + WHILE_IT_LIVES);
	if (s->pace.rest_until)
		until = MIN(until, s->pace.rest_until);
	if (s->tracker.queue.len)
		until = MIN(until, now + MOMENT);
	if (file_notes_busy(&s->pipeline.resolver.frames.files))
		until = MIN(until, now + FILE_NOTES_INTERVAL);
	/* Events that were too new for the last round have had their wake-up. */
	if ((s->events.queue.len && !s->pace.rest_until) || sleepers_can_read(&s->sleepers))
		until = now;
	return s->running && gauges->interval && !gauges->next_reading ? now : until;
}

static void wait_and_work(struct sampler *s, u64 deadline)
{
	struct gauges *gauges = &s->pipeline.gauges;
	u64 until = next_work(s, deadline);

	/* A later reading of memory leaves the ring alone, since samples are much cheaper in large batches.
	 */
	while (s->running && gauges_due(gauges) < until) {
		if (is_woken_before(s, gauges_due(gauges)))
			until = 0;
		else
			gauges_read(gauges, &s->tracker, kernel_time(s), false);
	}
	is_woken_before(s, until);
	work(s);
}

static bool is_probing(struct sampler *s)
{
	tracker_for(target, &s->tracker)
		if (target->stale && !target->died)
			return modules_busy(&s->modules);
	return false;
}

/* The caller does not watch its descriptor of signals yet, so they are looked for in between. */
static bool may_delay_start(struct sampler *s, u64 deadline)
{
	if (signals_pending() || kernel_time(s) >= deadline)
		return false;
	wait_and_work(s, MIN(deadline, kernel_time(s) + LOOK_FOR_SIGNALS));
	return true;
}

static int await_pythons(struct sampler *s, struct error *error)
{
	const struct selection *selection = &s->options->selection;
	u64 began = kernel_time(s);

	work(s);
	/* A thread that sleeps is read once, at the start, so its interpreter must be known by then. */
	while (is_probing(s) && may_delay_start(s, began + WAIT_FOR_FILES))
		continue;
	if (!selection->pids.len)
		return 0;
	while (!s->tracker.pythons_found && !selection->all_processes && !given_pids_have_ended(&s->given) &&
	       kernel_time(s) < began + WAIT_FOR_PYTHON)
		wait_and_work(s, began + WAIT_FOR_PYTHON);

	int result = given_pids_check_python(&s->tracker, error);

	/* Without the tables, each sample costs the target a copy of its stack, and slows their building. */
	while (!result && modules_busy(&s->modules) && may_delay_start(s, began + WAIT_AT_START))
		continue;
	return result;
}

/* The tables of the interpreters are then built on other threads, while the verifier does its work. */
static int scan_processes(struct sampler *s, struct error *error)
{
	const struct sampler_options *options = s->options;
	/* A short look leaves no capture to annotate. */
	enum source_wish source = options->keeps_source   ? SOURCE_TEXT
	                          : options->every_switch ? SOURCE_IGNORED
	                                                  : SOURCE_DIGEST;

	s->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (s->epoll < 0)
		return FAIL(error, errno, "cannot create an epoll descriptor: %s; raise 'ulimit -n'",
		            strerror(errno));
	modules_init(&s->modules,
	             (struct module_options){true, options->python_version, options->native_lines,
	                                     options->python_only, source, options->classes},
	             &s->profile.counters);
	tracker_init(&s->tracker,
	             (struct tracker_options){&options->selection, options->async,
	                                      options->mode == MODE_GIL_WAIT, s->clock_lead,
	                                      request_options_read_values(&options->requests)},
	             &s->modules, &s->profile.counters);

	int result = modules_start(&s->modules, error);

	result = result ? result : process_events_open(&s->events, s->epoll, error);
	if (result)
		return result;
	s->tracker.now = kernel_time(s);
	tracker_scan(&s->tracker, 0);
	tracker_update(&s->tracker);
	return 0;
}

static int open_kernel_side(struct sampler *s, struct error *error)
{
	const struct sampler_options *options = s->options;
	struct programs_options wanted = setup_programs(options);
	int result = selection_to_settings(&options->selection, &wanted.settings, error);

	result = result ? result : scan_processes(s, error);
	result = result ? result : programs_open(&s->programs, &wanted, error);
	if (result)
		return result;
	s->modules.uploads.tables = programs_tables(s->programs);
	tracker_connect(&s->tracker, programs_process_maps(s->programs));
	watch(s, programs_ring(s->programs), EPOLLET);
	watch(s, job_queue_fd(s->modules.jobs), EPOLLET);
	watch(s, job_queue_fd(s->modules.kernel_jobs), EPOLLET);
	watch(s, job_queue_fd(s->modules.part_jobs), EPOLLET);
	watch(s, job_queue_fd(s->modules.uploads.queue), EPOLLET);
	vec_for(fd, &s->given.fds)
		watch(s, *fd, EPOLLET);
	result = event_sources_open(&s->sources, &options->events, s->programs, options->hz, error);
	return result || !wanted.has_timer
	               ? result
	               : timers_open(&s->timers, s->programs,
	                             s->profile.info.period / sampler_ticks_a_sample(options), kernel_time(s),
	                             error);
}

static void add_event_streams(struct profile *profile, const struct event_list *events, u16 *streams)
{
	for (u32 i = 0; i < events->len; i++) {
		struct profile_stream stream = {events->count > 1 ? events->count : 0, UNIT_COUNT,
		                                SHAPE_POINTS, ""};

		snprintf(stream.name, sizeof(stream.name), "%s", events->items[i].name);
		streams[i] = profile_add_stream(profile, stream);
	}
	if (event_list_has_faults(events))
		streams[MAX_EVENTS] = profile_add_stream(
		        profile, (struct profile_stream){0, UNIT_BYTES, SHAPE_POINTS, STREAM_TOUCHES});
}

int sampler_open(struct sampler **out, const struct sampler_options *options, sample_fn *visit, void *context,
                 struct error *error)
{
	struct sampler *s = *out = NEW(struct sampler);
	struct utsname host;

	*s = (struct sampler){.options = options,
	                      .epoll = -1,
	                      .clock_lead = setup_clock_lead(),
	                      .next_sweep = UINT64_MAX,
	                      .pace = PACE,
	                      .sweep_budget = SWEEP_BUDGET};
	profile_init(&s->profile);
	uname(&host);
	snprintf(s->profile.info.host, sizeof(s->profile.info.host), "%s", host.nodename);
	s->profile.info.mode = options->mode;
	s->profile.info.period = NS_PER_S / options->hz;
	s->profile.info.clock_offset = clock_read(CLOCK_REALTIME) - kernel_time(s);
	s->next_tick = kernel_time(s) + TIMERS_INTERVAL;
	preflight_raise_limits();
	setpriority(PRIO_PROCESS, 0, NICENESS);

	int result = proc_check(error);

	result = result ? result : given_pids_open(&s->given, &options->selection, error);
	result = result ? result : setup_check_host(options, error);
	result = result ? result : open_kernel_side(s, error);
	if (result)
		return result;
	/* Views show the first stream unless they are told otherwise. */
	if (!sampler_has_time(options))
		add_event_streams(&s->profile, &options->events, s->pipeline.event_streams);
	pipeline_init(&s->pipeline, &s->profile, &s->tracker, programs_name_places(s->programs), visit,
	              context);
	add_event_streams(&s->profile, &options->events, s->pipeline.event_streams);
	if (options->follows_memory) {
		gauges_start(&s->pipeline.gauges, &s->pipeline.owners, options->selection.host_wide, visit,
		             context);
		s->supplies = (struct supplies){&s->pipeline.owners, visit, .context = context};
	}
	s->pipeline.pool_notes = programs_pool_notes(s->programs);
	s->pipeline.timesheet.follows_polls = setup_follows_polls(options);
	s->pipeline.timesheet.finds_holders =
	        options->wakers && (options->is_read_later || options->explains);
	s->pipeline.timesheet.awaits_wakers = options->wakers && options->is_read_later;
	s->sleepers = (struct sleepers){.programs = s->programs,
	                                &s->tracker,
	                                user_walker_new(&s->modules),
	                                &s->pipeline,
	                                options->async};
	s->pipeline.resolver.keeps_task_numbers = options->lists_tasks;
	s->pipeline.resolver.follows_askers = options->async && !options->every_switch;
	askers_init(&s->pipeline.askers, &s->tracker, &s->pipeline.resolver, s->programs,
	            sampler_has_time(options) && options->mode != MODE_GIL_WAIT && !options->every_switch);
	tasks_init(&s->tasks, &s->pipeline, options, visit, context);
	if (options->requests.enabled)
		ledger_init(&s->pipeline.requests,
		            (struct ledger){&options->requests, &s->profile, &s->tracker, &s->pipeline.owners,
		                            .visit = visit, context});
	looks_init(&s->looks, &s->pipeline.requests, &s->tasks, options);
	result = breakpoints_open(&s->pipeline.traps.breakpoints, &options->events, s->programs, error);
	result = result ? result : file_notes_start(&s->pipeline.resolver.frames.files, error);
	if (result)
		return result;
	watch(s, job_queue_fd(s->pipeline.resolver.frames.files.jobs), EPOLLET);
	return await_pythons(s, error);
}

void sampler_close(struct sampler *s)
{
	if (!s)
		return;
	event_sources_close(&s->sources);
	timers_close(&s->timers);
	process_events_close(&s->events);
	sleepers_free(&s->sleepers);
	looks_free(&s->looks);
	supplies_free(&s->supplies);
	tasks_free(&s->tasks);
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
	int result = traps_follow(&s->pipeline.traps, &s->tracker, error);
	u64 now = kernel_time(s);

	if (result)
		return result;
	s->profile.info.started = s->profile.info.ended = now + s->profile.info.clock_offset;
	s->next_sweep = is_timed(s) ? now + SLEEPERS_INTERVAL : UINT64_MAX;
	s->running = true;
	tasks_start(&s->tasks, now,
	            mode_has(mode_info(s->options->mode), STATE_SLEEPING) && !s->options->lists_tasks);
	programs_run(s->programs, now);
	return is_timed(s) ? sleepers_start(&s->sleepers, now, error) : 0;
}

u64 sampler_step(struct sampler *s, u64 deadline)
{
	wait_and_work(s, deadline - MIN(deadline, s->profile.info.clock_offset));
	return s->tracker.now + s->profile.info.clock_offset;
}

struct patience {
	u64 deadline;
	u64 progress_at;
	u64 others_cpu; /* Of our other threads, as of then. */
};

static struct patience patience_for(const struct sampler *s, u64 longest)
{
	return (struct patience){kernel_time(s) + longest, kernel_time(s), 0};
}

/*
 * Work that is under way is waited for, as it may be slow on a slow host. A job that takes no CPU is hung. A
 * signal leaves a second for either.
 */
static bool may_wait(const struct sampler *s, struct patience *patience)
{
	u64 now = kernel_time(s);
	u64 all_cpu = clock_read(CLOCK_PROCESS_CPUTIME_ID);
	u64 others_cpu = all_cpu - MIN(all_cpu, clock_read(CLOCK_THREAD_CPUTIME_ID));

	if (others_cpu > patience->others_cpu + NS_PER_MS || sleepers_can_read(&s->sleepers))
		*patience = (struct patience){patience->deadline, now, others_cpu};
	if (signals_pending())
		patience->deadline = MIN(patience->deadline, now + WAIT_AFTER_SIGNAL);
	return now < MIN(patience->deadline, patience->progress_at + WAIT_FOR_HUNG_JOB);
}

/* The caller's descriptor of signals stays readable, so without a pause this would spin. */
static void pause_and_work(struct sampler *s)
{
	struct pollfd jobs[] = {
	        {.fd = job_queue_fd(s->modules.part_jobs), .events = POLLIN},
	        {.fd = job_queue_fd(s->pipeline.resolver.frames.files.jobs), .events = POLLIN}};

	/* Parts and source files are read one at a time, so the next is begun as soon as one is there. */
	if (!sleepers_can_read(&s->sleepers) && poll(jobs, COUNT(jobs), MOMENT / NS_PER_MS) > 0)
		for (size_t i = 0; i < COUNT(jobs); i++)
			eventfd_read(jobs[i].fd, &(eventfd_t){0});
	work(s);
}

/* Once BPF has stopped, nothing tells whether a thread has run since it was listed. */
static void read_last_sleepers(struct sampler *s)
{
	/* This prolongs a recording. A short look is there to show every thread. */
	struct patience patience =
	        patience_for(s, s->options->every_switch ? WAIT_AT_END : WAIT_FOR_SLEEPERS);

	if (is_timed(s))
		sweep(s);
	s->next_sweep = UINT64_MAX;
	work(s);
	while (s->sleepers.listed.len && may_wait(s, &patience))
		pause_and_work(s);
	vec_free(&s->sleepers.listed);
}

u64 sampler_stop(struct sampler *s)
{
	read_last_sleepers(s);
	gauges_read(&s->pipeline.gauges, &s->tracker, kernel_time(s), true);
	supplies_read(&s->supplies, &s->tracker, kernel_time(s), true);
	programs_run(s->programs, 0);
	s->running = false;

	u64 stopped = kernel_time(s);

	tasks_stop(&s->tasks, stopped);
	askers_stop(&s->pipeline.askers);
	breakpoints_step(&s->pipeline.traps.breakpoints, s->clock_lead, true);
	counters_add(&s->profile.counters, COUNTER_COLLISIONS,
	             breakpoints_finish(&s->pipeline.traps.breakpoints));
	/* A program that is under way on another CPU ends within this. */
	usleep(MOMENT / NS_PER_US);
	do
		work(s);
	while (s->records.len);
	if (is_timed(s))
		sleepers_finish(&s->sleepers, stopped);
	s->has_stopped = true;

	struct patience patience = patience_for(s, WAIT_AT_END);

	while (!backlog_is_empty(&s->pipeline.backlog) &&
	       (modules_busy(&s->modules) || file_notes_busy(&s->pipeline.resolver.frames.files)) &&
	       may_wait(s, &patience))
		pause_and_work(s);
	backlog_retry(&s->pipeline.backlog, true);
	pipeline_flush(&s->pipeline, stopped + WAIT_AT_END);
	settle_last_requests(&s->pipeline.requests, stopped);
	if (s->options->requests.enabled)
		values_warn(&s->looks.values);
	timers_tend(&s->timers, 0, &s->profile.counters);
	event_sources_tend(&s->sources, &s->profile.counters);
	programs_count(s->programs, &s->profile.counters);
	return s->profile.info.ended = stopped + s->profile.info.clock_offset;
}

bool sampler_targets_ended(const struct sampler *s)
{
	return given_pids_have_ended(&s->given);
}

char *sampler_why_none_selected(const struct sampler *s)
{
	return why_none_selected(&s->tracker);
}

size_t sampler_count_living(const struct sampler *s)
{
	return tracker_count_living(&s->tracker);
}

bool sampler_saw_python(const struct sampler *s)
{
	return s->tracker.pythons_found;
}

struct tasks *sampler_tasks(struct sampler *s)
{
	return &s->tasks;
}
