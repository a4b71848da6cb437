#include "kernel/programs.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "kernel/preflight.h"
#include "process/procfs.h"

#include <plain.skel.h>
#include <sampler.skel.h>

#define BATCH 256
/* A larger drain would be slow in faulting its memory in, while BPF waits to be given what it lacks. */
#define MAX_DRAIN (4U << 20)
/* Going through the empty buckets of their map takes longer than looking up so many. */
#define FEW_THREADS 128
#define FAULTING_THREADS 16384
#define OPEN_SOCKETS 32768

struct programs {
	struct sampler_bpf *bpf;
	struct ring_buffer *ring;
	byte_vec *drained;
	size_t ring_bytes;
	struct process_maps process_maps;
	struct cpu_counts counted; /* What programs_count() has passed on. */
	const volatile struct cpu_counts *counters;
	u32 cpus;
	id_vec thread_keys; /* As they were when COUNT_FOLLOWED was `followed`. */
	u64 followed;
};

static int keep_record(void *context, void *data, size_t size)
{
	static const u8 padding[8];
	const struct programs *programs = context;
	u64 header = size;

	vec_append(programs->drained, &header, sizeof(header));
	vec_append(programs->drained, data, size);
	vec_append(programs->drained, padding, -size & 7);
	/* Producers that outrun us must not keep us here. libbpf counts this record as consumed. */
	return programs->drained->len < MIN(programs->ring_bytes, MAX_DRAIN) ? 0 : -EAGAIN;
}

static struct settings complete_settings(const struct programs_options *options, u32 cpus)
{
	struct settings settings = options->settings;
	struct timespec jiffy;

	settings.cpus = cpus;
	settings.page_size = (u32)sysconf(_SC_PAGESIZE);
	settings.jiffy = clock_getres(CLOCK_MONOTONIC_COARSE, &jiffy) == 0 ? (u32)jiffy.tv_nsec : 0;
	settings.pid_namespace = proc_pid_namespace();
	settings.wake_bytes = MIN(options->ring_bytes / 8, 512U << 10);
	settings.copy_bytes = options->ring_bytes / 2;
	settings.kernel_stack_size = (u32)MAX(sysconf(_SC_PAGESIZE), 16384);
	if (getrandom(&settings.salt, sizeof(settings.salt), GRND_NONBLOCK) < 0)
		settings.salt = (u64)getpid();
	return settings;
}

static struct bpf_program *event_program(const struct programs *programs, u32 index)
{
	bool is_counter = programs->bpf->rodata->settings.events[index].kind < SOURCE_TRACEPOINT;
	SCOPED(mem_release) char *name = mem_format("on_%s_%u", is_counter ? "counter" : "tracepoint", index);

	return index == MAX_EVENTS ? programs->bpf->progs.on_page
	                           : bpf_object__find_program_by_name(programs->bpf->obj, name);
}

static void choose_programs(struct programs *programs, const struct programs_options *options)
{
	struct sampler_bpf *bpf = programs->bpf;
	struct bpf_program *program;

	bpf_object__for_each_program(program, bpf->obj) {
		bool is_for_events = strcmp(bpf_program__section_name(program), "raw_tp") == 0 ||
		                     bpf_program__type(program) == BPF_PROG_TYPE_PERF_EVENT;

		bpf_program__set_autoload(program, !is_for_events);
		bpf_program__set_autoattach(program, !is_for_events);
	}
	for (u32 i = 0; i <= MAX_EVENTS; i++)
		bpf_program__set_autoload(event_program(programs, i), options->settings.events[i].kind);
	bpf_program__set_autoload(bpf->progs.on_timer, options->has_timer);
	bpf_program__set_autoload(bpf->progs.on_switch, options->settings.timed);
	bpf_program__set_autoload(bpf->progs.on_wakeup, options->settings.timed);
	bpf_program__set_autoload(bpf->progs.list_threads, options->settings.timed);
	bpf_program__set_autoload(bpf->progs.describe_files, options->settings.timed);
	bpf_program__set_autoload(bpf->progs.on_waking, options->settings.wakers);
	bpf_program__set_autoload(bpf->progs.on_call, options->follows_polls);
	bpf_program__set_autoload(bpf->progs.on_return, options->follows_sockets);
}

static void size_maps(struct programs *programs, const struct programs_options *options)
{
	struct sampler_bpf *bpf = programs->bpf;

	bpf_map__set_max_entries(bpf->maps.workspaces,
	                         programs->cpus *
	                                 (options->settings.event_count || options->follows_sockets
	                                          ? CONTEXT_COUNT
	                                          : 1 + options->settings.timed + options->settings.wakers));
	bpf_map__set_max_entries(bpf->maps.counters, programs->cpus);
	bpf_map__set_map_flags(bpf->maps.counters, BPF_F_MMAPABLE);
	bpf_map__set_max_entries(bpf->maps.tracked, options->tracked);
	bpf_map__set_max_entries(bpf->maps.configs, options->configs);
	bpf_map__set_max_entries(bpf->maps.threads, MAX(options->threads, 1));
	bpf_map__set_max_entries(bpf->maps.file_questions, MAX(options->threads, 1));
	bpf_map__set_map_flags(bpf->maps.file_questions, BPF_F_NO_PREALLOC);
	/* An LRU map lets each CPU keep 128 free entries to itself. */
	bpf_map__set_max_entries(bpf->maps.open_faults, options->settings.events[MAX_EVENTS].kind
	                                                        ? FAULTING_THREADS + 128 * programs->cpus
	                                                        : 1);
	bpf_map__set_max_entries(bpf->maps.works,
	                         options->settings.glances ? options->threads / 2 + 128 * programs->cpus : 1);
	bpf_map__set_max_entries(bpf->maps.sockets,
	                         options->follows_sockets ? OPEN_SOCKETS + 128 * programs->cpus : 1);
	bpf_map__set_max_entries(bpf->maps.ring, options->ring_bytes);
}

/* libbpf's messages have no context argument, so they gather here. Only a failed load reads them. */
static FILE *libbpf_messages;

static int PRINTF(2, 0) gather_message(enum libbpf_print_level level, const char *format, va_list args)
{
	return level == LIBBPF_WARN && libbpf_messages ? vfprintf(libbpf_messages, format, args) : 0;
}

static int explain_refusal(int code, const char *log, size_t size, struct error *error)
{
	const char *directory = getenv("TMPDIR");
	SCOPED(mem_release)
	char *path = mem_format("%s/pyebpf-load-XXXXXX.log", directory ? directory : "/tmp");
	/* A program that passed the verifier has a log too, and can still fail for want of a descriptor or
	 * memory. */
	bool by_verifier = code != EMFILE && code != ENFILE && code != ENOMEM &&
	                   strstr(log, "BEGIN PROG LOAD LOG") && strstr(log, "processed ");
	struct utsname host;

	if (!by_verifier && preflight_explain_denial("load BPF programs", code, error))
		return -code;

	SCOPED(fd_release) int fd = mkostemps(path, 4, O_CLOEXEC);
	bool kept = fd >= 0 && write(fd, log, size) == (ssize_t)size;

	uname(&host);
	return FAIL(
	        error, code,
	        "Linux %s %s the BPF programs: %s; please report this with the output of 'pyebpf doctor'%s%s",
	        host.release, by_verifier ? "(its verifier) refused" : "could not load", strerror(code),
	        kept ? " and the log in " : "", kept ? path : "");
}

static int load(struct programs *programs, struct error *error)
{
	SCOPED(mem_release) char *log = NULL;
	size_t size = 0;

	libbpf_messages = open_memstream(&log, &size);

	int result = sampler_bpf__load(programs->bpf);

	if (!result)
		result = sampler_bpf__attach(programs->bpf);
	if (!result) {
		programs->ring =
		        ring_buffer__new(bpf_map__fd(programs->bpf->maps.ring), keep_record, programs, NULL);
		result = programs->ring ? 0 : -errno;
	}
	if (!result) {
		void *counters = mmap(NULL, programs->cpus * sizeof(struct cpu_counts), PROT_READ, MAP_SHARED,
		                      bpf_map__fd(programs->bpf->maps.counters), 0);

		result = counters == MAP_FAILED ? -errno : 0;
		programs->counters = result ? NULL : counters;
	}
	if (libbpf_messages)
		fclose(libbpf_messages);
	libbpf_messages = NULL;
	return result ? explain_refusal(-result, log ? log : "", size, error) : 0;
}

_Static_assert(sizeof(struct plain_bpf) == sizeof(struct sampler_bpf) &&
                       sizeof(struct plain_bpf__bss) == sizeof(struct sampler_bpf__bss) &&
                       offsetof(struct plain_bpf__rodata, settings) ==
                               offsetof(struct sampler_bpf__rodata, settings),
               "one skeleton opens both builds");

/* See IF_EXTRAS in bpf/walk.h. */
static int open_build(struct sampler_bpf *bpf, const struct settings *settings)
{
	int result = sampler_bpf__create_skeleton(bpf);

	if (!result && !settings->async && !settings->classes && !settings->glances)
		bpf->skeleton->data = plain_bpf__elf_bytes(&bpf->skeleton->data_sz);
	return result ? result : bpf_object__open_skeleton(bpf->skeleton, NULL);
}

int programs_open(struct programs **out, const struct programs_options *options, struct error *error)
{
	struct programs *programs = *out = NEW(struct programs);
	int cpus = libbpf_num_possible_cpus();

	libbpf_set_print(gather_message);
	if (cpus < 0)
		return FAIL(error, -cpus, "cannot count the CPUs: %s; mount sysfs on /sys", strerror(-cpus));
	programs->cpus = (u32)cpus;
	programs->ring_bytes = options->ring_bytes;
	programs->bpf = NEW(struct sampler_bpf);

	int result = open_build(programs->bpf, &options->settings);

	if (result)
		return FAIL(error, -result, "cannot open the built-in BPF programs: %s; rebuild pyebpf",
		            strerror(-result));
	programs->bpf->rodata->settings = complete_settings(options, programs->cpus);
	size_maps(programs, options);
	choose_programs(programs, options);
	if (options->verifier_logs)
		verifier_log_request(options->verifier_logs, programs->bpf->obj);
	result = load(programs, error);
	programs->process_maps = (struct process_maps){.tracked = bpf_map__fd(programs->bpf->maps.tracked),
	                                               bpf_map__fd(programs->bpf->maps.configs),
	                                               bpf_map__fd(programs->bpf->maps.layouts)};
	return result;
}

void programs_close(struct programs *programs)
{
	if (!programs)
		return;
	if (programs->counters)
		munmap((void *)programs->counters, programs->cpus * sizeof(struct cpu_counts));
	ring_buffer__free(programs->ring);
	sampler_bpf__destroy(programs->bpf);
	vec_free(&programs->thread_keys);
	free(programs);
}

void programs_run(struct programs *programs, u64 since)
{
	programs->bpf->bss->adopts_threads = since != 0;
	__atomic_store_n(&programs->bpf->bss->running_since, since, __ATOMIC_SEQ_CST);
}

static u64 sum_over_cpus(const struct programs *programs, enum cpu_count which)
{
	u64 sum = 0;

	for (u32 cpu = 0; cpu < programs->cpus; cpu++)
		sum += programs->counters[cpu].of[which];
	return sum;
}

u64 programs_skipped_walks(const struct programs *programs)
{
	return sum_over_cpus(programs, COUNT_SKIPPED_WALKS);
}

struct process_maps *programs_process_maps(struct programs *programs)
{
	return &programs->process_maps;
}

struct breakpoint_load programs_breakpoint_load(const struct programs *programs)
{
	return (struct breakpoint_load){sum_over_cpus(programs, COUNT_BREAKPOINT_HITS),
	                                sum_over_cpus(programs, COUNT_BREAKPOINT_WALK_NS)};
}

void programs_forget_watched(struct programs *programs)
{
	for (size_t i = 0; i < MAX_EVENTS; i++)
		programs->bpf->bss->watched_words[i] = 0;
}

void programs_set_spare_ticks(struct programs *programs, double share)
{
	programs->bpf->bss->spare_ticks = (u32)(share * WHOLE_TICK);
}

struct name_place *programs_name_places(struct programs *programs)
{
	return programs->bpf->bss->name_places;
}

struct pool_note *programs_pool_notes(struct programs *programs)
{
	return programs->bpf->bss->pool_notes;
}

u64 programs_trail_missed_at(const struct programs *programs)
{
	return programs->bpf->bss->trail_missed_at;
}

int programs_timer_program(const struct programs *programs)
{
	return bpf_program__fd(programs->bpf->progs.on_timer);
}

int programs_event_program(const struct programs *programs, u32 index)
{
	return bpf_program__fd(event_program(programs, index));
}

int programs_tables(const struct programs *programs)
{
	return bpf_map__fd(programs->bpf->maps.tables);
}

int programs_ring(const struct programs *programs)
{
	return bpf_map__fd(programs->bpf->maps.ring);
}

bool programs_drain(struct programs *programs, byte_vec *records, size_t *total)
{
	records->len = 0;
	programs->drained = records;

	bool is_cut = ring_buffer__consume(programs->ring) == -EAGAIN;

	*total += records->len;
	return is_cut && *total < programs->ring_bytes;
}

void programs_count(struct programs *programs, counter_vec *counters)
{
	static const enum counter_id ids[] = {[COUNT_TAKEN] = COUNTER_TAKEN,
	                                      [COUNT_LOST] = COUNTER_LOST,
	                                      [COUNT_LOST_SWITCHES] = COUNTER_LOST_SWITCHES,
	                                      [COUNT_COLLISIONS] = COUNTER_COLLISIONS,
	                                      [COUNT_REPEATED] = COUNTER_REPEATED,
	                                      [COUNT_UNTRACKED] = COUNTER_FULL_PROCESSES,
	                                      [COUNT_UNFOLLOWED] = COUNTER_FULL_THREADS,
	                                      [COUNT_LOST_REQUESTS] = COUNTER_LOST_REQUESTS};

	_Static_assert(COUNT(ids) == COUNT_SKIPPED_WALKS, "each count that is passed on has a counter");

	for (enum cpu_count which = 0; which < COUNT(ids); which++) {
		u64 sum = sum_over_cpus(programs, which);

		counters_add(counters, ids[which], sum - programs->counted.of[which]);
		programs->counted.of[which] = sum;
	}
}

int programs_list_threads(struct programs *programs, snapshot_vec *threads)
{
	SCOPED(fd_release) int fd = bpf_iter_create(bpf_link__fd(programs->bpf->links.list_threads));
	size_t bytes = 0;
	ssize_t got = fd < 0 ? -1 : 1;

	/* The iterator gives up with EAGAIN after a million tasks without output. */
	while (got > 0 || (got < 0 && fd >= 0 && (errno == EAGAIN || errno == EINTR))) {
		vec_reserve(threads, bytes / sizeof(*threads->items) + 16);
		got = read(fd, (u8 *)threads->items + bytes, threads->cap * sizeof(*threads->items) - bytes);
		bytes += got > 0 ? (size_t)got : 0;
	}
	programs->bpf->bss->adopts_threads = false;
	threads->len = bytes / sizeof(*threads->items);
	return got < 0 ? -errno : 0;
}

void programs_describe_files(struct programs *programs, const snapshot_vec *threads,
                             struct file_question *questions)
{
	int map = bpf_map__fd(programs->bpf->maps.file_questions);
	bool asked = false;

	for (size_t i = 0; i < threads->len; i++)
		if (questions[i].descriptor != NO_DESCRIPTOR)
			asked |=
			        bpf_map_update_elem(map, &threads->items[i].key, &questions[i], BPF_ANY) == 0;
	if (!asked)
		return;

	SCOPED(fd_release) int fd = bpf_iter_create(bpf_link__fd(programs->bpf->links.describe_files));
	char nothing;

	while (read(fd, &nothing, 1) < 0 && (errno == EAGAIN || errno == EINTR))
		continue;
	for (size_t i = 0; i < threads->len; i++)
		if (questions[i].descriptor != NO_DESCRIPTOR &&
		    bpf_map_lookup_elem(map, &threads->items[i].key, &questions[i]) == 0)
			bpf_map_delete_elem(map, &threads->items[i].key);
}

static void list_all_times(struct programs *programs, times_vec *threads)
{
	int map = bpf_map__fd(programs->bpf->maps.threads);
	id_vec *keys = &programs->thread_keys;
	u64 position = 0;

	keys->len = 0;
	for (int result = 0, first = 1; !result; first = 0) {
		u32 count = BATCH;

		vec_reserve(threads, threads->len + BATCH);
		vec_reserve(keys, keys->len + BATCH);
		result = bpf_map_lookup_batch(map, first ? NULL : &position, &position,
		                              keys->items + keys->len, threads->items + threads->len, &count,
		                              NULL);
		if (!result || result == -ENOENT)
			keys->len = threads->len += count;
	}
}

void programs_thread_times(struct programs *programs, times_vec *threads)
{
	int map = bpf_map__fd(programs->bpf->maps.threads);
	u64 followed = sum_over_cpus(programs, COUNT_FOLLOWED);
	struct thread_times times;

	threads->len = 0;
	if (followed != programs->followed || programs->thread_keys.len > FEW_THREADS) {
		programs->followed = followed;
		list_all_times(programs, threads);
		return;
	}
	vec_for(key, &programs->thread_keys)
		if (bpf_map_lookup_elem(map, key, &times) == 0)
			vec_push(threads, times);
}

u64 programs_left_at(struct programs *programs, u32 key)
{
	struct thread_times times;

	return bpf_map_lookup_elem(bpf_map__fd(programs->bpf->maps.threads), &key, &times) == 0
	               ? times.left_at
	               : 0;
}
