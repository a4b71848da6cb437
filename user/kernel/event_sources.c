#include "kernel/event_sources.h"

#include <bpf/bpf.h>
#include <unistd.h>

#include "base/files.h"
#include "kernel/preflight.h"
#include "kernel/usercopy_bug.h"

/* A shorter one would have the CPU do little but take interrupts. */
#define LEAST_HARDWARE_PERIOD 100

/*
 * An NMI may come while a CPU is between two address spaces. On x86-64 the kernel refuses to read user memory
 * then, since the fix that usercopy_bug.h names. On aarch64 it never does, but NMIs are off by default.
 */
static bool are_nmis_unsafe(void)
{
#ifdef ARCH_X86_64
	return usercopy_bug_affects_nmis_here();
#else
	SCOPED(mem_release) char *line = file_read("/proc/cmdline", 1 << 16, NULL);

	return line && strstr(line, "gicv3_pseudo_nmi");
#endif
}

int event_sources_check(const struct event_list *events, struct error *error)
{
	for (const struct event *event = events->items; event < events->items + events->len; event++) {
		if (event->setting.kind != SOURCE_HARDWARE)
			continue;
		if (are_nmis_unsafe())
			return FAIL(error, ENOTSUP,
			            "the event '%s' comes as an NMI, in which this kernel may read the wrong "
			            "process's memory; use -e cpu-clock, or on x86-64 Linux 6.1.36, 6.3.10, "
			            "or 6.4 and later",
			            event->name);
		if (events->count && events->count < LEAST_HARDWARE_PERIOD)
			return FAIL(error, EINVAL,
			            "-c %u would interrupt the whole host at nearly every '%s'; give at "
			            "least %d, or "
			            "leave -c out",
			            events->count, event->name, LEAST_HARDWARE_PERIOD);
	}
	return 0;
}

static int open_counter(struct perf_set *set, const struct event *event, int program, u32 count, u32 hz,
                        struct error *error)
{
	bool is_hardware = event->setting.kind == SOURCE_HARDWARE;

	*set = (struct perf_set){.attr = {.type = is_hardware ? PERF_TYPE_HARDWARE : PERF_TYPE_SOFTWARE,
	                                  .config = event->config,
	                                  .sample_period = !is_hardware ? 1
	                                                   : count      ? count
	                                                                : hz,
	                                  .freq = is_hardware && !count,
	                                  .exclude_user = event->skips_user,
	                                  .exclude_kernel = event->skips_kernel},
	                         .buffer_bytes = (size_t)sysconf(_SC_PAGESIZE),
	                         .program = program,
	                         .epoll = -1};

	int result = perf_set_open(set, error);
	bool has_any = false;

	vec_for(cpu, &set->cpus)
		has_any |= cpu->fd >= 0;
	if (is_hardware && (result == -ENOENT || result == -EOPNOTSUPP || (!result && !has_any)))
		return FAIL(error, ENOENT,
		            "the event '%s' needs a hardware counter, and this machine has no PMU that "
		            "samples it, "
		            "as is usual in a virtual machine; use -e cpu-clock, or a host that has one",
		            event->name);
	return result;
}

static int open_tracepoint(struct event_sources *sources, const char *name, const char *tracepoint,
                           int program, struct error *error)
{
	int fd = bpf_raw_tracepoint_open(tracepoint, program);

	if (fd >= 0) {
		vec_push(&sources->tracepoints, fd);
		vec_push(&sources->programs, (u32)program);
		return 0;
	}
	if (fd == -ENOENT)
		return FAIL(error, ENOENT,
		            "there is no event '%s': the kernel has no tracepoint '%s', and probes are "
		            "refused since "
		            "uprobes write to the target; 'perf list tracepoint' lists the names",
		            name, tracepoint);
	return preflight_explain_denial("attach to a tracepoint", -fd, error)
	               ? fd
	               : FAIL(error, -fd, "cannot attach to the event '%s': %s; run 'pyebpf doctor'", name,
	                      strerror(-fd));
}

int event_sources_open(struct event_sources *sources, const struct event_list *events,
                       struct programs *programs, u32 hz, struct error *error)
{
	int result = 0;

	for (u32 i = 0; !result && i < events->len; i++) {
		const struct event *event = &events->items[i];
		int program = programs_event_program(programs, i);

		if (is_breakpoint(event->setting.kind))
			continue;
		result = *event->tracepoint
		                 ? open_tracepoint(sources, event->name, event->tracepoint, program, error)
		                 : open_counter(&sources->counters[i], event, program, events->count, hz,
		                                error);
	}
	if (!result && event_list_has_faults(events))
		result = open_tracepoint(sources, "kmem:mm_page_alloc", "mm_page_alloc",
		                         programs_event_program(programs, MAX_EVENTS), error);
	return result;
}

void event_sources_close(struct event_sources *sources)
{
	for (size_t i = 0; i < COUNT(sources->counters); i++)
		perf_set_close(&sources->counters[i]);
	vec_for(fd, &sources->tracepoints)
		fd_release(fd);
	vec_free(&sources->tracepoints);
	vec_free(&sources->programs);
}

void event_sources_tend(struct event_sources *sources, counter_vec *counters)
{
	u64 misses = 0;

	for (struct perf_set *set = sources->counters; set < sources->counters + MAX_EVENTS; set++) {
		vec_for(cpu, &set->cpus) {
			perf_set_read(set, cpu, perf_set_count_throttling, counters);
			if (perf_set_has_stopped(cpu))
				perf_set_reopen(set, (size_t)(cpu - set->cpus.items));
		}
	}
	/* The kernel passes over a program that is already running on the CPU. */
	vec_for(program, &sources->programs) {
		struct bpf_prog_info info = {0};

		bpf_obj_get_info_by_fd((int)*program, &info, &(u32){sizeof(info)});
		misses += info.recursion_misses;
	}
	counters_add(counters, COUNTER_COLLISIONS, misses - MIN(sources->misses, misses));
	sources->misses = misses;
}
