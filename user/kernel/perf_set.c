#include "kernel/perf_set.h"

#include <bpf/libbpf.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "kernel/preflight.h"
#include "profile/counters.h"

static size_t mapped_size(const struct perf_set *set)
{
	return set->buffer_bytes + (size_t)sysconf(_SC_PAGESIZE);
}

static void close_cpu(const struct perf_set *set, struct cpu_event *event)
{
	if (event->buffer)
		munmap(event->buffer, mapped_size(set));
	fd_release(&event->fd);
	*event = (struct cpu_event){.fd = -1};
}

static int open_cpu(struct perf_set *set, size_t cpu)
{
	struct cpu_event *event = &set->cpus.items[cpu];
	struct perf_event_attr attr = set->attr;

	attr.size = sizeof(attr);
	attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
	attr.disabled = 1;
	event->fd = (int)syscall(SYS_perf_event_open, &attr, -1, (int)cpu, -1, PERF_FLAG_FD_CLOEXEC);
	if (event->fd < 0)
		return -errno;

	void *buffer = mmap(NULL, mapped_size(set), PROT_READ | PROT_WRITE, MAP_SHARED, event->fd, 0);

	event->buffer = buffer == MAP_FAILED ? NULL : buffer;
	if (event->buffer &&
	    (set->program < 0 || ioctl(event->fd, PERF_EVENT_IOC_SET_BPF, set->program) == 0) &&
	    (set->epoll < 0 || epoll_ctl(set->epoll, EPOLL_CTL_ADD, event->fd,
	                                 &(struct epoll_event){.events = set->epoll_flags}) == 0) &&
	    ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0) == 0)
		return 0;

	int code = errno;

	close_cpu(set, event);
	return -code;
}

int perf_set_open(struct perf_set *set, struct error *error)
{
	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
		vec_push(&set->cpus, (struct cpu_event){.fd = -1});

		int result = open_cpu(set, (size_t)cpu);

		/* That one is offline. */
		if (!result || result == -ENODEV)
			continue;
		if (preflight_explain_denial("open perf events", -result, error))
			return result;
		return FAIL(error, -result,
		            "cannot open a perf event on CPU %d: %s; the kernel needs CONFIG_PERF_EVENTS and "
		            "CONFIG_BPF_EVENTS",
		            cpu, strerror(-result));
	}
	return 0;
}

void perf_set_close(struct perf_set *set)
{
	vec_for(event, &set->cpus)
		close_cpu(set, event);
	vec_free(&set->cpus);
}

size_t perf_set_read(struct perf_set *set, struct cpu_event *event, perf_record_fn *visit, void *context)
{
	struct perf_event_mmap_page *control = event->buffer;

	if (!control)
		return 0;

	const u8 *data = (const u8 *)control + mapped_size(set) - set->buffer_bytes;
	u64 head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
	struct perf_event_header header;
	u8 joined[1 << 16];
	size_t count = 0;

	for (u64 tail = control->data_tail; tail < head; tail += header.size, count++) {
		size_t at = tail & (set->buffer_bytes - 1);
		const u8 *record = data + at;

		memcpy(&header, record, sizeof(header));
		if (header.size < sizeof(header))
			break;
		if (header.size > set->buffer_bytes - at) {
			memcpy(joined, record, set->buffer_bytes - at);
			memcpy(joined + (set->buffer_bytes - at), data,
			       header.size - (set->buffer_bytes - at));
			record = joined;
		}
		if (visit)
			visit(context, &header, record + sizeof(header), header.size - sizeof(header));
	}
	__atomic_store_n(&control->data_tail, head, __ATOMIC_RELEASE);
	return count;
}

bool perf_set_has_stopped(struct cpu_event *event)
{
	u64 before = event->time_enabled;
	u64 values[2];

	if (event->fd >= 0 && read(event->fd, values, sizeof(values)) == sizeof(values))
		event->time_enabled = values[1];
	return event->time_enabled == before;
}

bool perf_set_reopen(struct perf_set *set, size_t cpu)
{
	if (cpu >= set->cpus.len)
		return false;
	close_cpu(set, &set->cpus.items[cpu]);
	return open_cpu(set, cpu) == 0;
}

void perf_set_count_throttling(void *counters, const struct perf_event_header *header, UNUSED const u8 *body,
                               UNUSED size_t size)
{
	counters_add(counters, COUNTER_THROTTLED, header->type == PERF_RECORD_THROTTLE);
}
