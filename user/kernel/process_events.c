#include "kernel/process_events.h"

#include <sys/epoll.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

#include "base/cursor.h"

/* For each CPU: about 2,000 mmap events, and within what any user may lock. */
#define BUFFER_BYTES (256U << 10)

int process_events_open(struct process_events *events, int epoll, struct error *error)
{
	/* A full buffer wakes nobody, so its small size bounds what the bell costs while we do not listen. */
	struct perf_set bell = {
	        .attr = {.type = PERF_TYPE_SOFTWARE,
	                 .config = PERF_COUNT_SW_DUMMY,
	                 .mmap = 1,
	                 .task = 1,
	                 .watermark = 1,
	                 .wakeup_watermark = 1},
	        .buffer_bytes = (size_t)sysconf(_SC_PAGESIZE),
	        .program = -1,
	        .epoll = epoll,
	        .epoll_flags = EPOLLIN | EPOLLONESHOT,
	};
	struct perf_set *records = &events->records;

	*events = (struct process_events){.records = bell, .bell = bell};
	records->attr.mmap2 = records->attr.comm = records->attr.comm_exec = records->attr.sample_id_all =
	        records->attr.use_clockid = 1;
	records->attr.sample_type = PERF_SAMPLE_TIME;
	records->attr.clockid = CLOCK_MONOTONIC;
	records->attr.wakeup_watermark = BUFFER_BYTES / 2;
	records->buffer_bytes = BUFFER_BYTES;
	records->epoll_flags = EPOLLIN | EPOLLET;

	/* The kernel serves the newest event first, so a record is there by the time that the bell rings. */
	int result = perf_set_open(&events->bell, error);

	return result ? result : perf_set_open(records, error);
}

void process_events_close(struct process_events *events)
{
	perf_set_close(&events->records);
	perf_set_close(&events->bell);
	vec_for(event, &events->queue)
		free(event->name);
	vec_free(&events->queue);
}

static void parse_record(void *context, const struct perf_event_header *header, const u8 *body, size_t size)
{
	struct process_events *events = context;
	struct cursor in = cursor_over(body, size - MIN(size, sizeof(u64)));
	struct cursor trailer = cursor_over(body + in.left, size - in.left);
	struct process_event event = {.time = cursor_uint(&trailer, 8), .pid = (u32)cursor_uint(&in, 4)};
	u32 second = (u32)cursor_uint(&in, 4);

	switch (header->type) {
	case PERF_RECORD_FORK:
		event.type = PROCESS_FORK;
		event.parent = second;
		if (cursor_uint(&in, 4) != event.pid)
			return;
		break;
	case PERF_RECORD_EXIT:
		event.type = PROCESS_THREAD_EXIT;
		event.tid = (u32)cursor_uint(&in, 4);
		break;
	case PERF_RECORD_COMM:
		event.type = header->misc & PERF_RECORD_MISC_COMM_EXEC ? PROCESS_EXEC : PROCESS_RENAME;
		if (second != event.pid)
			return;
		break;
	case PERF_RECORD_MMAP2:
		event.type = PROCESS_MMAP;
		event.region.start = cursor_uint(&in, 8);
		event.region.end = event.region.start + cursor_uint(&in, 8);
		event.region.offset = cursor_uint(&in, 8);
		second = (u32)cursor_uint(&in, 4);
		event.region.device = makedev(second, (u32)cursor_uint(&in, 4));
		event.region.inode = cursor_uint(&in, 8);
		cursor_take(&in, 16);
		break;
	default:
		events->missed += header->type == PERF_RECORD_LOST;
		return;
	}
	/* Processes outside our namespace have no number in it. */
	if (in.failed || (s32)event.pid <= 0)
		return;

	/* Some programs retitle themselves for every job. Of a run of names, the last is enough. */
	if (event.type == PROCESS_RENAME && events->queue.len &&
	    vec_last(&events->queue).type == PROCESS_RENAME && vec_last(&events->queue).pid == event.pid &&
	    vec_last(&events->queue).time <= event.time)
		free(events->queue.items[--events->queue.len].name);
	if (event.type != PROCESS_FORK && event.type != PROCESS_THREAD_EXIT)
		event.region.path = event.name = mem_copy(in.at, in.left);
	vec_push(&events->queue, event);
}

void process_events_follow_cpus(struct process_events *events, struct perf_set *follower)
{
	for (size_t cpu = 0; cpu < events->records.cpus.len; cpu++) {
		struct cpu_event *event = &events->records.cpus.items[cpu];

		if (!perf_set_has_stopped(event))
			continue;
		perf_set_read(&events->records, event, parse_record, events);
		perf_set_reopen(&events->bell, cpu);
		perf_set_reopen(follower, cpu);
		events->missed += perf_set_reopen(&events->records, cpu);
	}
}

void process_events_listen(struct process_events *events)
{
	struct perf_set *bell = &events->bell;

	vec_for(event, &bell->cpus)
		if (perf_set_read(bell, event, NULL, NULL))
			epoll_ctl(bell->epoll, EPOLL_CTL_MOD, event->fd,
			          &(struct epoll_event){.events = bell->epoll_flags});
}

static int by_time(const void *a, const void *b)
{
	return COMPARE(((const struct process_event *)a)->time, ((const struct process_event *)b)->time);
}

size_t process_events_drain(struct process_events *events, u64 now,
                            void (*visit)(void *context, const struct process_event *event), void *context)
{
	size_t kept = 0;

	vec_for(event, &events->records.cpus)
		perf_set_read(&events->records, event, parse_record, events);
	vec_sort(&events->queue, by_time);
	/* A later event may have a cause that another CPU had not written when we looked there. */
	vec_for(event, &events->queue) {
		if (event->time > now) {
			events->queue.items[kept++] = *event;
			continue;
		}
		visit(context, event);
		free(event->name);
	}

	size_t passed = events->queue.len - kept;

	events->queue.len = kept;
	return passed;
}
