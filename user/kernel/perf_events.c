#include "kernel/perf_events.h"

#include <bpf/libbpf.h>
#include <linux/perf_event.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

#include "base/cursor.h"
#include "kernel/preflight.h"

/* For each CPU: about 2,000 mmap events, and within what any user may lock. */
#define BUFFER_BYTES (256UL << 10)

static size_t mapped_size(void)
{
	return BUFFER_BYTES + (size_t)sysconf(_SC_PAGESIZE);
}

static void close_cpu(struct cpu_event *event)
{
	if (event->buffer)
		munmap(event->buffer, mapped_size());
	fd_release(&event->fd);
	*event = (struct cpu_event){.fd = -1};
}

static int open_cpu(struct perf_events *events, size_t cpu)
{
	struct cpu_event *event = &events->cpus.items[cpu];
	struct perf_event_attr attr = {
	        .type = PERF_TYPE_SOFTWARE,
	        .size = sizeof(attr),
	        .config = events->period ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_DUMMY,
	        .sample_period = events->period,
	        .sample_type = PERF_SAMPLE_TIME,
	        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED,
	        .disabled = 1,
	        .exclude_idle = 1,
	        .mmap = 1,
	        .mmap2 = 1,
	        .comm = 1,
	        .comm_exec = 1,
	        .task = 1,
	        .sample_id_all = 1,
	        .use_clockid = 1,
	        .clockid = CLOCK_MONOTONIC,
	        .watermark = 1,
	        .wakeup_watermark = 1,
	};

	event->fd = (int)syscall(SYS_perf_event_open, &attr, -1, (int)cpu, -1, PERF_FLAG_FD_CLOEXEC);
	if (event->fd < 0)
		return -errno;

	void *buffer = mmap(NULL, mapped_size(), PROT_READ | PROT_WRITE, MAP_SHARED, event->fd, 0);

	event->buffer = buffer == MAP_FAILED ? NULL : buffer;
	if (event->buffer &&
	    (!events->period || ioctl(event->fd, PERF_EVENT_IOC_SET_BPF, events->program) == 0) &&
	    epoll_ctl(events->epoll, EPOLL_CTL_ADD, event->fd,
	              &(struct epoll_event){.events = EPOLLIN | EPOLLET}) == 0 &&
	    ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0) == 0)
		return 0;

	int code = errno;

	close_cpu(event);
	return -code;
}

int perf_events_open(struct perf_events *events, u64 period, int program, int epoll, struct error *error)
{
	*events = (struct perf_events){.period = period, .program = program, .epoll = epoll};
	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
		vec_push(&events->cpus, (struct cpu_event){.fd = -1});

		int result = open_cpu(events, (size_t)cpu);

		/* That one is offline. */
		if (!result || result == -ENODEV)
			continue;
		if (preflight_explain_denial("open perf events", -result, error))
			return result;
		return FAIL(error, -result,
		            "cannot open a cpu-clock perf event on CPU %d: %s; the kernel needs "
		            "CONFIG_PERF_EVENTS and CONFIG_BPF_EVENTS",
		            cpu, strerror(-result));
	}
	return 0;
}

void perf_events_close(struct perf_events *events)
{
	vec_for(event, &events->cpus)
		close_cpu(event);
	vec_for(event, &events->queue)
		free(event->name);
	vec_free(&events->cpus);
	vec_free(&events->queue);
}

static void parse_record(struct perf_events *events, const struct perf_event_header *header, const u8 *body,
                         size_t size)
{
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
		events->throttled += header->type == PERF_RECORD_THROTTLE;
		return;
	}
	/* Processes outside our namespace have no number in it. */
	if (in.failed || (s32)event.pid <= 0)
		return;
	if (event.type != PROCESS_FORK && event.type != PROCESS_THREAD_EXIT)
		event.region.path = event.name = mem_copy(in.at, in.left);
	vec_push(&events->queue, event);
}

static size_t read_buffer(struct perf_events *events, struct cpu_event *event)
{
	struct perf_event_mmap_page *control = event->buffer;
	const u8 *data = (const u8 *)event->buffer + mapped_size() - BUFFER_BYTES;
	u64 head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
	struct perf_event_header header;
	u8 record[1 << 16];
	size_t count = 0;

	for (u64 tail = control->data_tail; tail < head; tail += header.size, count++) {
		size_t at = tail % BUFFER_BYTES;

		memcpy(&header, data + at, sizeof(header));
		if (header.size < sizeof(header))
			break;

		size_t before_wrap = MIN(header.size, BUFFER_BYTES - at);

		memcpy(record, data + at, before_wrap);
		memcpy(record + before_wrap, data, header.size - before_wrap);
		parse_record(events, &header, record + sizeof(header), header.size - sizeof(header));
	}
	__atomic_store_n(&control->data_tail, head, __ATOMIC_RELEASE);
	return count;
}

void perf_events_follow_cpus(struct perf_events *events)
{
	for (size_t cpu = 0; cpu < events->cpus.len; cpu++) {
		struct cpu_event *event = &events->cpus.items[cpu];
		u64 values[2];

		/* An event stays off for good once its CPU has been offline, however briefly. */
		if (event->fd >= 0 && read(event->fd, values, sizeof(values)) == sizeof(values) &&
		    values[1] != event->time_enabled) {
			event->time_enabled = values[1];
			continue;
		}
		if (event->buffer)
			read_buffer(events, event);
		close_cpu(event);
		events->missed += open_cpu(events, cpu) == 0;
	}
}

static int by_time(const void *a, const void *b)
{
	return COMPARE(((const struct process_event *)a)->time, ((const struct process_event *)b)->time);
}

size_t perf_events_drain(struct perf_events *events, u64 now,
                         void (*visit)(void *context, const struct process_event *event), void *context)
{
	size_t written = 0;
	size_t kept = 0;

	vec_for(event, &events->cpus)
		if (event->buffer)
			written += read_buffer(events, event);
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
	events->queue.len = kept;
	return written;
}
