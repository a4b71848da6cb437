#include "targets/target.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "process/identity.h"

/* Candidates, of which BPF is given MAX_RUNTIMES. */
#define MAX_KNOWN_RUNTIMES 16
/* A process with more goes without the names of its newer generated code. */
#define MAX_ADOPTING_MAPPINGS 8192

struct target *target_new(u32 pid, u64 serial, u64 born)
{
	struct target *target = NEW(struct target);

	*target = (struct target){.pid = pid, .serial = serial, .born = born, .salt = serial << 24};
	code_cache_init(&target->codes);
	target->kept_code = HASHMAP(u64, u64);
	return target;
}

void target_inherit(struct target *child, const struct target *parent)
{
	memcpy(child->comm, parent->comm, sizeof(child->comm));
	child->parent = parent->pid;
	child->verdict = parent->verdict;
	child->stale = parent->stale;
	child->configured = parent->configured;
	child->is_described = parent->is_described;
	child->is_python = parent->is_python;
	child->has_jit = parent->has_jit;
	child->has_presumed = parent->has_presumed;
	child->other_python = parent->other_python;
	child->script = parent->script ? mem_string(parent->script) : NULL;
	child->cgroup = parent->cgroup ? mem_string(parent->cgroup) : NULL;
	child->cgroup_id = parent->cgroup_id;
	file_view_copy(&child->files, &parent->files);
	child->anchor = parent->anchor;
	child->anchor.searches = 0;
	child->exec_pages = parent->exec_pages;
	child->salt = parent->salt;
	child->armed_by = child->born > parent->armed_at ? parent->armed_by : 0;
	child->requests = parent->requests;
	child->guard = parent->guard;
	space_copy(&child->space, &parent->space);
	vec_append(&child->runtimes, parent->runtimes.items, parent->runtimes.len);
}

void target_free(struct target *target)
{
	space_free(&target->space);
	vec_free(&target->runtimes);
	vec_free(&target->thread_ends);
	code_cache_free(&target->codes);
	perf_map_free(&target->perf_map);
	hashmap_free(&target->kept_code);
	free(target->script);
	free(target->cgroup);
	file_view_free(&target->files);
	free(target);
}

bool target_map(struct target *target, struct modules *modules, const struct code_region *region,
                struct module *presumed, u64 time, u64 now)
{
	struct mapping mapping = {.start = region->start, .end = region->end, .born = time, .used = time};

	/* The vsyscall page lies among the kernel's addresses. */
	if (region->start >= region->end || region->end > INT64_MAX)
		return true;
	mapping.module = presumed ? presumed : modules_get(modules, target->pid, region, now);
	target->guard = &modules->guard;
	mapping.is_presumed = presumed;
	target->has_presumed |= mapping.is_presumed;
	if (mapping.module && !mapping.module->is_elf)
		mapping.bias = region->start - region->offset;
	else if (mapping.module &&
	         !image_load_bias(&mapping.module->image, region->start, region->end - region->start,
	                          region->offset, &mapping.bias))
		mapping.module = NULL;
	target->stale = target->config_outdated = true;
	target->mapped_at = time;
	target->exec_pages = 0;
	return space_map(&target->space, mapping);
}

struct scan {
	struct target *target;
	struct modules *modules;
	u64 time;
	u64 now;
	u64 checked_to;
};

/* Retires what lies wholly between the last region and this address. */
static void drop_up_to(struct scan *scan, u64 address)
{
	struct address_space *space = &scan->target->space;
	size_t at = vec_count_up_to(&space->live, end, scan->checked_to);

	while (at < space->live.len && space->live.items[at].end <= address) {
		if (space->live.items[at].start < scan->checked_to) {
			at++;
			continue;
		}
		space_unmap(space, at, scan->now);
		scan->target->stale = scan->target->config_outdated = true;
	}
}

static void scan_region(void *context, const struct code_region *region)
{
	struct scan *scan = context;
	const struct mapping *known = space_find(&scan->target->space, region->start, scan->now);

	drop_up_to(scan, region->start);
	scan->checked_to = region->end;
	/* Not opened again: deleting or renaming a file changes its times, but not its code. */
	if (known && known->is_presumed)
		target_map(scan->target, scan->modules, region, NULL, known->born, scan->now);
	else if (!known || known->end < region->end || (known->module && known->module->has_stalled) ||
	         (known->module ? known->module->reported_inode : 0) != region->inode)
		target_map(scan->target, scan->modules, region, NULL, scan->time, scan->now);
}

int target_scan(struct target *target, struct modules *modules, u64 time, u64 now)
{
	struct scan scan = {target, modules, time, now, 0};

	/* Nothing is dropped after the last region: a process that exits meanwhile just stops listing them.
	 */
	return proc_code_regions(target->pid, scan_region, &scan);
}

static const struct python_file *file_of(const struct mapping *mapping)
{
	return mapping->module && mapping->module->state != MODULE_PROBING ? &mapping->module->python : NULL;
}

static struct runtime *find_runtime(struct runtime *runtimes, size_t count, const struct mapping *mapping)
{
	for (size_t i = 0; i < count; i++)
		if (runtimes[i].interpreter == mapping->module->python.interpreter &&
		    runtimes[i].bias == mapping->bias)
			return &runtimes[i];
	return NULL;
}

bool target_review(struct target *target)
{
	static const char *const plain_names[] = {"python", "python[23]", "python[23].[0-9]*", NULL};
	struct runtime_surroundings around = {0};
	struct runtime found[MAX_KNOWN_RUNTIMES];
	size_t count = 0;
	bool complete = true;

	vec_for(mapping, &target->space.live) {
		const struct python_file *file = file_of(mapping);

		complete &= file || !mapping->module;
		if (!file)
			continue;
		if (!around.pthread_keys.kind)
			around.pthread_keys = file->pthread_keys;
		if (file->other_python)
			target->other_python = file->other_python;
		if (mapping->module->image.is_executable && !file->is_libc)
			around.is_embedded |=
			        !text_matches_any(text_basename(mapping->module->path), plain_names);
		if (file->asyncio)
			around.asyncio = file->asyncio;
		if (!around.executable && mapping->module->image.is_executable && !file->interpreter &&
		    !file->is_libc) {
			around.executable = file;
			around.executable_bias = mapping->bias;
		}
	}
	vec_for(mapping, &target->space.live) {
		const struct python_file *file = file_of(mapping);

		if (!file || !file->interpreter || count == COUNT(found) ||
		    find_runtime(found, count, mapping))
			continue;

		const struct runtime *known =
		        find_runtime(target->runtimes.items, target->runtimes.len, mapping);

		found[count] =
		        known ? *known
		              : (struct runtime){.interpreter = file->interpreter, .bias = mapping->bias};
		runtime_place(&found[count++], file, &around);
	}
	if (count != target->runtimes.len)
		target->revision++;
	target->runtimes.len = 0;
	vec_append(&target->runtimes, found, count);
	target->stale = !complete;
	return complete;
}

void target_adopt_generated(struct target *target, struct modules *modules)
{
	struct generated_code code = {0};

	vec_for(mapping, &target->space.live) {
		u64 descriptor = file_of(mapping) && mapping->module->jit_descriptor
		                         ? mapping->module->jit_descriptor + mapping->bias
		                         : 0;

		if (descriptor && code.descriptor_count < COUNT(code.descriptors) &&
		    (!code.descriptor_count || code.descriptors[code.descriptor_count - 1] != descriptor))
			code.descriptors[code.descriptor_count++] = descriptor;
	}
	if (!code.descriptor_count || target->space.live.len > MAX_ADOPTING_MAPPINGS)
		return;
	vec_for(mapping, &target->space.live) {
		if (mapping->module)
			continue;
		code.range = (struct address_range){mapping->start, mapping->end};
		mapping->module = modules_add_generated(modules, code);
		mapping->bias = 0;
		target->config_outdated = true;
	}
}

void target_describe(struct target *target)
{
	size_t size = 0;
	SCOPED(mem_release) char *arguments = proc_arguments(target->pid, &size);

	if (!target->cgroup)
		target->cgroup = cgroup_of_process(target->pid);
	/* They are not there until exec has finished. */
	if (!arguments)
		return;
	u64 now = clock_read(CLOCK_MONOTONIC);

	file_view_note(&target->files, target->pid,
	               target->born && target->born < now ? now - target->born : 0);
	free(target->script);
	target->script = script_of_arguments(arguments, size);
	target->is_described = true;
	target->revision++;
}

void target_rename(struct target *target, const char *comm, u64 time)
{
	memcpy(target->former_comm, target->comm, sizeof(target->comm));
	snprintf(target->comm, sizeof(target->comm), "%s", comm);
	target->renamed_at = *target->former_comm ? time : 0;
}

static bool read_mapped_file(const void *context, u64 address, u8 block[REMOTE_BLOCK])
{
	const struct target *target = context;

	vec_for(mapping, &target->space.live) {
		const struct module *module = mapping->module;
		const Elf64_Phdr *segment =
		        module && module->is_elf ? image_segment_at(&module->image, address - mapping->bias)
		                                 : NULL;

		if (!segment)
			continue;

		/* The block may begin before the segment, and end after it. */
		u64 start = MAX(address - address % REMOTE_BLOCK, mapping->bias + segment->p_vaddr);

		memset(block, 0, REMOTE_BLOCK);
		return mapped_file_read(target->guard, module, start - mapping->bias,
		                        block + start % REMOTE_BLOCK, REMOTE_BLOCK - start % REMOTE_BLOCK);
	}
	return false;
}

struct remote target_memory(const struct target *target)
{
	return (struct remote){target->died ? 0 : target->pid, read_mapped_file, target, NULL};
}

struct runtime *target_runtime(const struct target *target, u64 code_type)
{
	vec_for(runtime, &target->runtimes)
		if (runtime->walk.code_type == code_type)
			return runtime;
	return NULL;
}

const struct runtime *target_main_runtime(const struct target *target)
{
	vec_for(runtime, &target->runtimes)
		if (runtime->check == RUNTIME_MATCHES)
			return runtime;
	return target->runtimes.len ? target->runtimes.items : NULL;
}

void target_find_greenlets(const struct target *target, struct greenlet_census *census)
{
	vec_for(mapping, &target->space.live) {
		if (!census->code_end && mapping->module && module_is_greenlet(mapping->module)) {
			census->code_start = mapping->start;
			census->code_end = mapping->end;
		}
	}
}
