#include "targets/tracker.h"

#include <stdio.h>

#include "base/clock.h"
#include "python/asyncio.h"
#include "targets/walk_config.h"

/* The loader has mapped libpython long before this. A later dlopen still counts, from then on. */
#define TIME_TO_LOAD_PYTHON (100 * NS_PER_MS)
/* A process's last samples arrive after its exit event. */
#define KEEP_ENDED NS_PER_S
#define TIME_TO_RELOCATE (2 * NS_PER_S)
#define RESCAN_DELAY (10 * NS_PER_S)
/* Presuming costs a process the names in its last few samples, which is too much for a brief one. */
#define AGE_TO_PRESUME (10 * NS_PER_S)
#define MAX_WARNINGS 16
/* Of names and line tables, in each of a cache's two generations. */
#define MAX_CODE_BYTES_EACH (2U << 20)
#define MAX_CODE_BYTES (24U << 20)

void tracker_init(struct tracker *tracker, struct tracker_options options, struct modules *modules,
                  counter_vec *counters)
{
	*tracker = (struct tracker){.options = options,
	                            .modules = modules,
	                            .counters = counters,
	                            .by_pid = HASHMAP(u32, struct target *)};
}

void tracker_free(struct tracker *tracker)
{
	hashmap_for(struct target *, newest, &tracker->by_pid) {
		for (struct target *target = *newest, *earlier; target; target = earlier) {
			earlier = target->earlier;
			target_free(target);
		}
	}
	hashmap_free(&tracker->by_pid);
	vec_free(&tracker->queue);
	vec_free(&tracker->layouts);
	text_vec_free(&tracker->warnings);
}

static struct target *newest(const struct tracker *tracker, u32 pid)
{
	struct target **entry = hashmap_find(&tracker->by_pid, &pid);

	return entry ? *entry : NULL;
}

static struct target *living(const struct tracker *tracker, u32 pid)
{
	struct target *target = newest(tracker, pid);

	return target && !target->died ? target : NULL;
}

static void enqueue(struct tracker *tracker, struct target *target)
{
	if (!target->queued)
		vec_push(&tracker->queue, target);
	target->queued = true;
}

void tracker_touch(struct tracker *tracker, struct target *target)
{
	target->config_outdated = true;
	enqueue(tracker, target);
}

void tracker_touch_all(struct tracker *tracker, bool every_one)
{
	tracker_for(target, tracker)
		if (target->stale || every_one)
			tracker_touch(tracker, target);
}

static struct target *add_target(struct tracker *tracker, u32 pid, u64 born)
{
	const struct selection *selection = tracker->options.selection;
	struct target *earlier = newest(tracker, pid);

	if (!earlier && tracker->by_pid.len >= TRACKER_MAX_PROCESSES) {
		counters_add(tracker->counters, COUNTER_FULL_PROCESSES, 1);
		return NULL;
	}

	struct target *target = target_new(pid, ++tracker->last_serial, born);

	target->verdict =
	        selection->host_wide && !selection->all_processes ? TARGET_UNDECIDED : TARGET_WANTED;
	target->earlier = earlier;
	target->parent = earlier && !earlier->died ? earlier->parent : 0;
	target->may_presume = !born;
	if (earlier && !earlier->died)
		earlier->died = MAX(born, 1);
	target->configured = earlier && earlier->configured;
	*(struct target **)hashmap_put(&tracker->by_pid, &pid) = target;
	tracker_touch(tracker, target);
	return target;
}

static struct target *scan_process(struct tracker *tracker, u32 pid, u64 since)
{
	struct target *target = living(tracker, pid);
	struct proc_status status;

	if (!proc_status(pid, &status) || status.is_kernel_thread ||
	    (status.is_exiting && status.threads <= 1))
		return target;
	/* Another name may well be another program, whose exec we missed. */
	if (!target || strcmp(target->comm, status.comm) != 0)
		target = add_target(tracker, pid, newest(tracker, pid) ? since : 0);
	if (!target)
		return NULL;
	memcpy(target->comm, status.comm, sizeof(target->comm));
	if (target_scan(target, tracker->modules, target->space.live.len ? since : 0, tracker->now) ==
	    -EACCES)
		counters_add(tracker->counters, COUNTER_UNREADABLE_PROCESSES, 1);
	tracker_touch(tracker, target);
	return target;
}

void tracker_scan(struct tracker *tracker, u64 since)
{
	struct selection selection = *tracker->options.selection;
	id_vec pids = {0};

	if (since) {
		selection.pids = (id_vec){0};
		tracker_for(target, tracker) {
			target->may_have_ended = true;
			if (!target->died)
				vec_push(&selection.pids, target->pid);
		}
	}
	if (selection.host_wide)
		proc_list("/proc", &pids);
	else
		selection_expand(&selection, &pids);
	vec_for(pid, &pids)
		scan_process(tracker, *pid, since);
	if (since)
		vec_free(&selection.pids);
	vec_free(&pids);
}

void tracker_connect(struct tracker *tracker, struct process_maps *maps)
{
	u32 launched = tracker->options.selection->launched;

	tracker->maps = maps;
	if (launched && process_maps_track(maps, launched, true))
		add_target(tracker, launched, 0);
	tracker_touch_all(tracker, true);
}

static void apply_fork(struct tracker *tracker, const struct process_event *event)
{
	const struct selection *selection = tracker->options.selection;
	struct target *parent = living(tracker, event->parent);
	struct target *earlier = living(tracker, event->pid);

	if (earlier)
		earlier->died = event->time;
	if (parent && (selection->host_wide || !selection->no_children)) {
		struct target *child = add_target(tracker, event->pid, event->time);

		if (child)
			target_inherit(child, parent);
	} else if (selection->host_wide) {
		scan_process(tracker, event->pid, event->time);
	}
}

/* The command line was read after the last events had been. If this exec came first, it was the next
 * program's. */
static void doubt_description(struct target *target, u64 exec_time)
{
	if (exec_time > target->described_at)
		return;
	free(target->script);
	target->script = NULL;
	target->revision++;
}

static struct module *presume(struct tracker *tracker, const struct target *target,
                              const struct code_region *region)
{
	return tracker->is_hurried && target->verdict != TARGET_WANTED
	               ? modules_presume(tracker->modules, region, tracker->now)
	               : NULL;
}

void tracker_apply(void *context, const struct process_event *event)
{
	struct tracker *tracker = context;
	struct target *target = living(tracker, event->type == PROCESS_FORK ? event->parent : event->pid);
	bool host_wide = tracker->options.selection->host_wide;

	if (event->type == PROCESS_FORK) {
		apply_fork(tracker, event);
		return;
	}
	if (event->type == PROCESS_EXEC && target)
		doubt_description(target, event->time);
	if (event->type == PROCESS_EXEC && (target || host_wide))
		target = add_target(tracker, event->pid, event->time);
	if (!target)
		return;
	if (event->type == PROCESS_THREAD_EXIT) {
		target->may_have_ended = true;
		if (event->time < target->notes_ends_until)
			vec_push(&target->thread_ends, (struct ended_thread){event->time, event->tid});
	} else if (event->type != PROCESS_MMAP) {
		target_rename(target, event->name, event->time);
	} else if (target_map(target, tracker->modules, &event->region,
	                      presume(tracker, target, &event->region), event->time, tracker->now)) {
		target->rescan_at = target->rescan_at ? target->rescan_at : event->time + RESCAN_DELAY;
	} else {
		counters_add(tracker->counters, COUNTER_FULL_MAPPINGS, 1);
	}
	enqueue(tracker, target);
}

struct target *tracker_find_known(struct tracker *tracker, u32 pid, u64 time)
{
	struct target *target = newest(tracker, pid);

	while (target && target->born > time && target->earlier)
		target = target->earlier;
	return target;
}

struct target *tracker_find(struct tracker *tracker, u32 pid, u64 time)
{
	struct target *target = tracker_find_known(tracker, pid, time);

	return target ? target : scan_process(tracker, pid, 0);
}

static void warn_once(struct tracker *tracker, const struct target *target, const char *problem)
{
	vec_for(warning, &tracker->warnings)
		if (strcmp(*warning, problem) == 0)
			return;
	if (tracker->warnings.len == MAX_WARNINGS)
		return;
	vec_push(&tracker->warnings, mem_string(problem));
	notice("warning: process %u (%s): %s", target->pid, target->comm, problem);
}

void tracker_check(struct tracker *tracker, struct target *target, const struct runtime *seen_running)
{
	SCOPED(remote_close) struct remote memory = target_memory(target);

	vec_for(runtime, &target->runtimes) {
		enum runtime_check before = runtime->check;

		runtime_check(runtime, &memory, runtime == seen_running);
		if (runtime->check != before)
			tracker_touch(tracker, target);
	}

	const struct runtime *runtime = target_main_runtime(target);

	if (!runtime && target->other_python) {
		SCOPED(mem_release)
		char *text = mem_format("only native stacks are recorded, because it is %s and not CPython",
		                        target->other_python);

		warn_once(tracker, target, text);
	} else if (runtime && runtime_problem(runtime)) {
		SCOPED(mem_release)
		char *text =
		        mem_format("only native stacks are recorded, because %s", runtime_problem(runtime));

		warn_once(tracker, target, text);
	} else if (runtime && tracker->options.wants_tasks && !asyncio_is_supported(runtime)) {
		SCOPED(mem_release)
		char *text = mem_format("--async needs Python 3.8 or later, not %s; stacks show the running "
		                        "coroutines, but not the tasks that await them",
		                        runtime->interpreter->title);

		warn_once(tracker, target, text);
	} else if (runtime && tracker->options.wants_gil && runtime->interpreter->table.walk.gil_locked < 0) {
		warn_once(tracker, target, "--mode gil-wait needs Python 3.7 or later; try --mode wall");
	} else if (runtime && tracker->options.wants_gil && runtime_gil_is_off(runtime, &memory)) {
		warn_once(tracker, target,
		          "it is free-threaded and its GIL is off, so no thread waits for one; try --mode "
		          "wall");
	}
}

void tracker_meet_sample(struct tracker *tracker, struct target *target, const struct sample_event *sample)
{
	target->last_sample = sample->time;
	for (u32 i = 0; i < sample->chain_count; i++) {
		const struct runtime *runtime = target_runtime(target, sample->chains[i].code_type);

		target->has_jit |= !!(sample->chains[i].flags & CHAIN_HAS_JIT);
		if (runtime && runtime->check == RUNTIME_UNCHECKED)
			tracker_check(tracker, target, runtime);
	}
	/* BPF lacked something. Whatever we have learnt since, it should know. */
	if (sample->exec_pages) {
		if (sample->time > target->mapped_at)
			target->exec_pages = sample->exec_pages;
		tracker_touch(tracker, target);
	}
}

void tracker_learn_anchor(struct tracker *tracker, struct target *target, struct anchor_search anchor)
{
	if (anchor.is_seen != target->anchor.is_seen)
		tracker_touch(tracker, target);
	target->anchor = anchor;
}

void tracker_stop_presuming(struct tracker *tracker, struct target *target)
{
	target->replaces_code = true;
	target->may_presume = false;
	tracker_touch(tracker, target);
}

/* Every stack of a Python process passes through these, so there is no point in waiting for a sample. */
static void preload(struct tracker *tracker, const struct target *target)
{
	vec_for(mapping, &target->space.live) {
		struct module *module = mapping->module;

		if (module && module->state == MODULE_PROBED &&
		    (module->python.interpreter || module->python.is_libc || module->image.is_executable))
			modules_require(tracker->modules, module, target->pid);
	}
}

static void end_target(struct tracker *tracker, struct target *target)
{
	target->died = tracker->now;
	if (target->configured)
		process_maps_unconfigure(tracker->maps, target->pid);
	target->configured = false;
}

static void update_target(struct tracker *tracker, struct target *target)
{
	if (target->stale)
		target_review(target);
	if ((target->runtimes.len || target->other_python) && target->config_outdated) {
		if (target->has_presumed && !target->died) {
			target->has_presumed = false;
			target_scan(target, tracker->modules, tracker->now, tracker->now);
			target_review(target);
		}
		tracker_check(tracker, target, NULL);
		tracker->pythons_found += !target->is_python;
		target->is_python = true;
		target->verdict = TARGET_WANTED;
		target_adopt_generated(target, tracker->modules);
		if (tracker->modules->jobs)
			preload(tracker, target);
	}
	if (!target->died && target->may_have_ended && proc_has_ended(target->pid))
		end_target(tracker, target);
	tracker_decide(tracker, target, tracker->now);
	if (target->died || target->verdict != TARGET_WANTED)
		return;
	target->requests.wants_looks |= tracker->options.wants_looks;
	if (target->config_outdated && tracker->maps &&
	    (!process_maps_track(tracker->maps, target->pid, false) ||
	     !walk_config_upload(tracker->maps, &tracker->layouts, target, tracker->now)))
		counters_add(tracker->counters, COUNTER_FULL_PROCESSES, 1);
	if (!target->is_described) {
		target_describe(target);
		target->described_at = clock_read(CLOCK_MONOTONIC) - (u64)tracker->options.clock_lead;
	}
}

/* Without symbols, PyCode_Type can be found only after relocation, and no event tells when that is. */
static bool awaits_relocation(const struct tracker *tracker, const struct target *target)
{
	vec_for(runtime, &target->runtimes)
		if (!runtime->walk.code_type && !runtime_problem(runtime))
			return !target->died && tracker->now < target->mapped_at + TIME_TO_RELOCATE;
	return false;
}

void tracker_update(struct tracker *tracker)
{
	size_t kept = 0;

	for (size_t i = 0; i < tracker->queue.len; i++) {
		struct target *target = tracker->queue.items[i];

		update_target(tracker, target);
		target->queued = awaits_relocation(tracker, target);
		target->config_outdated |= target->queued;
		if (target->queued)
			tracker->queue.items[kept++] = target;
	}
	tracker->queue.len = kept;
}

void tracker_refuse(struct tracker *tracker, const struct target *target)
{
	if (!target->died && tracker->maps)
		process_maps_untrack(tracker->maps, target->pid, tracker->now);
}

void tracker_decide(struct tracker *tracker, struct target *target, u64 time)
{
	if (target->verdict != TARGET_UNDECIDED || target->stale ||
	    (!target->died && time < target->born + TIME_TO_LOAD_PYTHON))
		return;
	target->verdict = TARGET_IGNORED;
	tracker_refuse(tracker, target);
}

static void age_codes(struct tracker *tracker, struct target *target)
{
	code_cache_age(&target->codes);
	target->salt += MAX_RUNTIMES;
	tracker_touch(tracker, target);
}

void tracker_forget_names(struct tracker *tracker, struct target *target)
{
	perf_map_free(&target->perf_map);
	code_cache_age(&target->codes);
	age_codes(tracker, target);
}

size_t tracker_count_living(const struct tracker *tracker)
{
	size_t count = 0;

	tracker_for(target, tracker)
		count += !target->died && target->verdict == TARGET_WANTED &&
		         !(target->may_have_ended && proc_has_ended(target->pid));
	return count;
}

static void keep_module(struct tracker *tracker, struct target *target, const struct mapping *mapping)
{
	struct module *module = mapping->module;

	if (!module)
		return;
	module->last_mapped = tracker->now;
	module->last_used = MAX(module->last_used, mapping->used);
	if (module->has_stalled && !target->rescan_at)
		target->rescan_at = tracker->now + RESCAN_DELAY;
}

static void tidy_target(struct tracker *tracker, struct target *target)
{
	if (!target->died && target->may_have_ended) {
		struct proc_status status;

		/* After its leader, a process's other threads may take a moment to go. */
		target->may_have_ended = !proc_status(target->pid, &status) || status.is_exiting;
		if (target->may_have_ended)
			enqueue(tracker, target);
	}
	if (!target->died && target->rescan_at && target->rescan_at < tracker->now &&
	    target->verdict == TARGET_WANTED) {
		target->rescan_at = 0;
		target_scan(target, tracker->modules, tracker->now, tracker->now);
		enqueue(tracker, target);
	}
	tracker_decide(tracker, target, tracker->now);
	if (target->is_python && !target->may_presume && !target->replaces_code &&
	    target->born + AGE_TO_PRESUME < tracker->now) {
		target->may_presume = true;
		tracker_touch(tracker, target);
	}
	if (!target->holds)
		space_forget(&target->space, tracker->now - MIN(tracker->now, KEEP_ENDED));
	if (target->codes.young_bytes > MAX_CODE_BYTES_EACH)
		age_codes(tracker, target);
	vec_for(runtime, &target->runtimes)
		layout_ids_keep(&tracker->layouts, runtime->walk.layout);
	vec_for(mapping, &target->space.live)
		keep_module(tracker, target, mapping);
	vec_for(mapping, &target->space.retired)
		keep_module(tracker, target, mapping);
}

static void free_ended(struct tracker *tracker)
{
	id_vec gone = {0};

	hashmap_for(struct target *, entry, &tracker->by_pid) {
		for (struct target **link = entry, *target; (target = *link);) {
			if (!target->died || target->died + KEEP_ENDED > tracker->now || target->holds ||
			    target->has_requests || target->queued) {
				link = &target->earlier;
				continue;
			}
			*link = target->earlier;
			if (!*entry) {
				vec_push(&gone, target->pid);
				process_maps_untrack(tracker->maps, target->pid, tracker->now);
				if (target->configured)
					process_maps_unconfigure(tracker->maps, target->pid);
			}
			target_free(target);
		}
	}
	vec_for(pid, &gone)
		hashmap_remove(&tracker->by_pid, pid);
	vec_free(&gone);
}

void tracker_tidy(struct tracker *tracker)
{
	struct target *largest = NULL;
	size_t code_bytes = 0;

	free_ended(tracker);
	layout_ids_age(&tracker->layouts);
	tracker_for(target, tracker) {
		tidy_target(tracker, target);
		code_bytes += target->codes.young_bytes;
		if (!largest || target->codes.young_bytes > largest->codes.young_bytes)
			largest = target;
	}
	if (code_bytes > MAX_CODE_BYTES)
		age_codes(tracker, largest);
	tracker_update(tracker);
	modules_sweep(tracker->modules, tracker->now);
}

struct runtime *tracker_readable_runtime(struct tracker *tracker, struct target *target)
{
	const struct runtime *main = target_main_runtime(target);

	if (target->died || target->verdict != TARGET_WANTED || !main)
		return NULL;
	if (main->check == RUNTIME_UNCHECKED)
		tracker_check(tracker, target, NULL);
	return main->check == RUNTIME_MATCHES ? target_runtime(target, main->walk.code_type) : NULL;
}
