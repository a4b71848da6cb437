#include "sampler/setup.h"

#include <unistd.h>

#include "base/files.h"
#include "kernel/breakpoints.h"
#include "kernel/event_sources.h"
#include "kernel/preflight.h"
#include "kernel/usercopy_bug.h"

#define FIXED_DESCRIPTORS 32
#define DESCRIPTORS_PER_CPU 3

/* Every occurrence of an event may come in a burst. */
#define EVENT_RING_BYTES (8U << 20)
#define COUNTED_RING_BYTES (64U << 20)

static void set_events(struct settings *settings, const struct event_list *events)
{
	settings->event_count = events->len + event_list_has_faults(events);
	for (u32 i = 0; i < events->len; i++) {
		settings->events[i] = events->items[i].setting;
		settings->events[i].number = (u16)(i + 1);
		/* A hardware counter does the counting itself. */
		if (!settings->events[i].count && settings->events[i].kind != SOURCE_HARDWARE)
			settings->events[i].count = events->count;
	}
	if (event_list_has_faults(events))
		settings->events[MAX_EVENTS] =
		        (struct event_setting){events->count, .number = MAX_EVENTS + 1, SOURCE_TRACEPOINT};
}

struct programs_options setup_programs(const struct sampler_options *options)
{
	bool is_timed = mode_info(options->mode)->is_timed;
	bool host_wide = options->selection.host_wide;
	u64 cpus = (u64)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
	/* About half a second of deep samples, and a quarter of one of switches. */
	u64 wanted = options->ring_bytes
	                     ? options->ring_bytes
	                     : MAX(cpus * (options->hz * 1024 + (is_timed ? 1500 * 400 : 0)), 4U << 20);
	struct programs_options limits = {.settings = {.timed = is_timed,
	                                               .async = options->async,
	                                               .period = (u32)(NS_PER_S / options->hz),
	                                               .wakers = options->wakers,
	                                               .classes = options->classes,
	                                               .every_switch = options->every_switch},
	                                  .follows_polls = setup_follows_polls(options),
	                                  .verifier_logs = options->verifier_logs,
	                                  .tracked = host_wide ? 32768 : 16384,
	                                  .threads = is_timed ? 32768 : 0,
	                                  .ring_bytes = (u32)sysconf(_SC_PAGESIZE)};
	id_vec pids = {0};

	limits.has_timer = sampler_has_time(options) && mode_info(options->mode)->sees_running;
	limits.follows_sockets = options->requests.enabled;
	limits.settings.glances = options->requests.enabled ? sampler_ticks_a_sample(options) : 0;
	limits.settings.thrift = sampler_thrift(options);
	set_events(&limits.settings, &options->events);
	if (options->requests.enabled && !options->ring_bytes)
		wanted *= 2;
	if (options->events.len && !options->ring_bytes)
		wanted = MAX(wanted, options->events.count ? COUNTED_RING_BYTES : EVENT_RING_BYTES);
	selection_expand(&options->selection, &pids);
	limits.configs = host_wide ? 4096 : (u32)MIN(MAX(2 * pids.len, 1024), 8192);
	vec_free(&pids);
	while (limits.ring_bytes < wanted && limits.ring_bytes < (options->ring_bytes ? 1U << 30 : 64U << 20))
		limits.ring_bytes *= 2;
	return limits;
}

/* Short of descriptors, libbpf takes the kernel to lack features, and the verifier then gets the blame. */
static int check_descriptors(struct error *error)
{
	long needed = FIXED_DESCRIPTORS + DESCRIPTORS_PER_CPU * sysconf(_SC_NPROCESSORS_ONLN);

	if (sysconf(_SC_OPEN_MAX) >= needed)
		return 0;
	return FAIL(error, EMFILE,
	            "%ld open files are allowed, and sampling needs at least %ld; raise 'ulimit -n'",
	            sysconf(_SC_OPEN_MAX), needed);
}

int setup_check_host(const struct sampler_options *options, struct error *error)
{
	int result = preflight_privileges(error);

	result = result ? result : event_sources_check(&options->events, error);
	result = result ? result : breakpoints_check(&options->events, error);
	result = result ? result : check_descriptors(error);
	result = result ? result : preflight_btf(error);
	result = result ? result : preflight_lockdown(error);
	return result || options->ignore_kernel_bug ? result : usercopy_bug_check(error);
}

s64 setup_clock_lead(void)
{
	SCOPED(mem_release) char *offsets = file_read("/proc/self/timens_offsets", 256, NULL);
	char *at = offsets ? strstr(offsets, "monotonic") : NULL;
	s64 seconds = at ? strtoll(at + strlen("monotonic"), &at, 10) : 0;

	return at ? seconds * (s64)NS_PER_S + strtoll(at, NULL, 10) : 0;
}
