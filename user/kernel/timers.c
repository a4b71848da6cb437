#include "kernel/timers.h"

#include <sys/ioctl.h>
#include <unistd.h>

#define LEAST_SPARE 0.03
#define MOST_SPARE 0.08
/* A restart throws away the part of a period that had passed, so slow timers are restarted less often. */
#define FEWEST_TICKS 12
/* The kernel goes no faster. */
#define SHORTEST_PERIOD (10 * NS_PER_US)

static void draw_period(struct timers *timers, u64 now)
{
	u64 pause = FEWEST_TICKS * timers->period;
	double span = pause < TIMERS_INTERVAL ? TIMERS_INTERVAL : (double)pause + 0.5 * TIMERS_INTERVAL;
	/* Half a tick makes up for the restart. */
	double needed = 1 + 0.5 * (double)timers->period / span;
	double speed = needed + LEAST_SPARE + (MOST_SPARE - LEAST_SPARE) * erand48(timers->random);
	u64 period = MAX((u64)((double)timers->period / speed), SHORTEST_PERIOD);

	timers->set.attr.sample_period = period;
	timers->next_draw = now + pause;
	programs_set_spare_ticks(timers->programs,
	                         MAX(0, 1 - needed * (double)period / (double)timers->period));
}

int timers_open(struct timers *timers, struct programs *programs, u64 period, u64 now, struct error *error)
{
	*timers = (struct timers){
	        .set = {.attr = {.type = PERF_TYPE_SOFTWARE,
	                         .config = PERF_COUNT_SW_CPU_CLOCK,
	                         .exclude_idle = 1},
	                .buffer_bytes = (size_t)sysconf(_SC_PAGESIZE),
	                .program = programs_timer_program(programs),
	                .epoll = -1},
	        .programs = programs,
	        .period = period,
	        .random = {(u16)(now >> 32), (u16)(now >> 16), (u16)now},
	};
	draw_period(timers, now);
	return perf_set_open(&timers->set, error);
}

void timers_close(struct timers *timers)
{
	perf_set_close(&timers->set);
}

void timers_tend(struct timers *timers, u64 now, counter_vec *counters)
{
	bool redraws = timers->period && now >= timers->next_draw;

	if (redraws)
		draw_period(timers, now);
	vec_for(event, &timers->set.cpus) {
		perf_set_read(&timers->set, event, perf_set_count_throttling, counters);
		if (redraws && event->fd >= 0)
			ioctl(event->fd, PERF_EVENT_IOC_PERIOD, &timers->set.attr.sample_period);
	}
}
