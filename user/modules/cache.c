#include "modules/cache.h"

#include <sys/auxv.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/text.h"

/* Larger symbol tables are probed by a job, so that the ring is drained meanwhile. */
#define MAX_INLINE_PROBE (2U << 20)
/* So are those on a file system that takes this long over the headers. */
#define SLOW_FILE (2 * NS_PER_MS)
/* A script that runs again within this time finds its tables still there. */
#define KEEP_UNUSED (90 * NS_PER_S)
#define MAX_UNUSED 256

/* Until a probe is done, a process may be running Python unseen. */
enum priority {
	PRIORITY_PROBE,
	PRIORITY_LOAD,
	PRIORITY_FREE,
};

static struct module *new_module(struct modules *modules, const char *path)
{
	return module_new(++modules->last_id, path, &modules->options);
}

/* Every 64-bit process has the same vDSO as we do. Its section headers come last. */
static struct module *open_vdso(struct modules *modules)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	struct module *module = new_module(modules, "[vdso]");

	module->is_elf =
	        header && image_open_memory(&module->image, header,
	                                    header->e_shoff + (size_t)header->e_shnum * header->e_shentsize);
	module->state = module->is_elf ? MODULE_PROBED : MODULE_LOADED;
	module->python.is_libc = true;
	return module;
}

void modules_init(struct modules *modules, struct module_options options, counter_vec *counters)
{
	*modules = (struct modules){.options = options,
	                            .counters = counters,
	                            .uploads.tables = -1,
	                            .by_key = HASHMAP(struct module_key, struct module *),
	                            .by_report = HASHMAP(u64[2], struct module *)};
	modules->vdso = open_vdso(modules);
	modules->kernel = new_module(modules, "[kernel.kallsyms]");
	modules->kernel->is_kernel = true;
	modules->kernel->state = options.python_only ? MODULE_LOADED : MODULE_PROBED;
}

int modules_start(struct modules *modules, struct error *error)
{
	int result = job_queue_start(&modules->jobs, error);

	result = result ? result : job_queue_start(&modules->part_jobs, error);
	result = result ? result : job_queue_start(&modules->uploads.queue, error);
	return result ? result : job_queue_start(&modules->kernel_jobs, error);
}

/* The map of tables goes as a whole, which is much quicker than entry by entry. */
static void discard(struct modules *modules, struct module *module)
{
	if (!module)
		return;
	mapped_file_close(&modules->guard, module->reported_device, &module->image.fd);
	mapped_file_close(&modules->guard, module->reported_device, &module->names.debug.fd);
	module_free(module);
}

void modules_free(struct modules *modules)
{
	bool has_stopped = job_queue_stop(modules->jobs);

	has_stopped &= job_queue_stop(modules->part_jobs);
	table_uploads_stop(&modules->uploads);
	/* A job that is still under way has some module, so all are left to the exit. */
	if (!job_queue_stop(modules->kernel_jobs) || !has_stopped)
		return;
	hashmap_for(struct module *, module, &modules->by_key)
		discard(modules, *module);
	discard(modules, modules->vdso);
	discard(modules, modules->kernel);
	hashmap_free(&modules->by_key);
	hashmap_free(&modules->by_report);
	guard_free(&modules->guard);
}

static void count_failed_uploads(struct modules *modules)
{
	counters_add(modules->counters, COUNTER_FULL_TABLES, modules->uploads.failures);
	modules->uploads.failures = 0;
}

static void upload(struct modules *modules, const struct module *module)
{
	table_upload(&modules->uploads, module->id, &module->array);
	count_failed_uploads(modules);
}

/* Moves it on from a state in which a job had it. */
static void advance(struct modules *modules, struct module *module)
{
	if (++module->state != MODULE_LOADED || module->parts.len != 1)
		return;
	counters_add(modules->counters, COUNTER_FULL_TABLES, module->parts.items[0]->table.cut);
	upload(modules, module);
}

static void finish_part(struct modules *modules, struct module_part *part)
{
	counters_add(modules->counters, COUNTER_FULL_TABLES, part->table.cut);
	if (module_part_finish(part->module, part))
		upload(modules, part->module);
}

static void start_job(struct modules *modules, struct job_queue *queue, struct job job)
{
	if (queue) {
		modules->jobs_out += !job.is_last;
		job_queue_submit(queue, job);
		return;
	}
	job.run(job.subject);
	if (!job.is_last)
		advance(modules, job.subject);
}

/* The newest file that the kernel has reported in just this way. */
static struct module *find_by_report(const struct modules *modules, const struct code_region *region)
{
	struct module **known = hashmap_find(&modules->by_report, (u64[]){region->device, region->inode});

	return known && (*known)->image.fd >= 0 && text_starts_with(region->path, (*known)->path) ? *known
	                                                                                          : NULL;
}

static struct module *add_module(struct modules *modules, const struct code_region *region,
                                 struct mapped_file file)
{
	struct module *module = new_module(modules, region->path);

	module->reported_device = region->device;
	module->reported_inode = region->inode;
	module->has_stalled = file.error == ETIMEDOUT;

	u64 began = clock_read(CLOCK_MONOTONIC);

	module->is_elf = mapped_file_parse(&modules->guard, module, file.fd);
	/* A file that stalled is kept apart from the same file once it answers. */
	module->key = module->has_stalled
	                      ? (struct module_key){.device = region->device, .inode = region->inode}
	                      : file.key;

	struct module **entry = hashmap_put(&modules->by_key, &module->key);

	if (*entry) {
		module_free(module);
		return *entry;
	}
	*entry = module;
	modules->open_error = file.fd < 0 ? file.error : modules->open_error;
	counters_add(modules->counters, COUNTER_UNREADABLE_FILES, file.fd < 0 || module->has_stalled);
	module->state = module->is_elf ? MODULE_PROBING : MODULE_LOADED;
	if (!module->is_elf)
		return module;

	bool is_slow = python_file_cost(&module->image) > MAX_INLINE_PROBE ||
	               (!major(region->device) && clock_read(CLOCK_MONOTONIC) - began > SLOW_FILE);

	start_job(modules, is_slow ? modules->jobs : NULL,
	          (struct job){.run = module_probe, module, PRIORITY_PROBE});
	return module;
}

struct module *modules_get(struct modules *modules, u32 pid, const struct code_region *region, u64 now)
{
	if (!region->inode)
		return strcmp(region->path, "[vdso]") == 0 ? modules->vdso : NULL;

	struct mapped_file file = mapped_file_open(&modules->guard, pid, region);
	struct module **known = hashmap_find(&modules->by_key, &file.key);
	/* The process may have gone before we could open its files. */
	struct module *module = file.fd < 0 ? find_by_report(modules, region) : NULL;

	if (!module && !known) {
		module = add_module(modules, region, file);
	} else if (!module) {
		module = *known;
		if (module->is_elf && module->image.fd < 0)
			module->image.fd = file.fd;
		else
			mapped_file_close(&modules->guard, region->device, &file.fd);
	}
	if (module->reported_device == region->device && module->reported_inode == region->inode &&
	    module->is_elf)
		*(struct module **)hashmap_put(&modules->by_report, (u64[]){region->device, region->inode}) =
		        module;
	module->last_mapped = now;
	return module;
}

struct module *modules_presume(struct modules *modules, const struct code_region *region, u64 now)
{
	struct module *module = find_by_report(modules, region);

	if (!module || module->state == MODULE_PROBING || module->python.interpreter)
		return NULL;
	module->last_mapped = now;
	return module;
}

struct module *modules_add_generated(struct modules *modules, struct generated_code code)
{
	struct module *module = new_module(modules, ANONYMOUS_CODE);

	module->is_elf = true;
	module->generated = code;
	/* No file has this key. */
	module->key = (struct module_key){.modified = module->id};
	return *(struct module **)hashmap_put(&modules->by_key, &module->key) = module;
}

bool modules_require(struct modules *modules, struct module *module, u32 pid)
{
	if (module->state == MODULE_PROBED && modules->is_full) {
		counters_add(modules->counters, COUNTER_FULL_MEMORY, 1);
	} else if (module->state == MODULE_PROBED) {
		module->state = MODULE_LOADING;
		module->generated.pid = pid;
		module->root = module->is_kernel ? -1 : proc_open_root(pid);
		start_job(modules, module->is_kernel ? modules->kernel_jobs : modules->jobs,
		          (struct job){.run = module_load, module, PRIORITY_LOAD});
	}
	return module->state == MODULE_LOADED;
}

const struct module_part *modules_require_part(struct modules *modules, struct module *module, u64 address,
                                               u32 pid)
{
	if (!modules_require(modules, module, pid))
		return NULL;

	u32 index = code_part_of(module->layout, address);

	if (!module->parts.items[index] && modules->is_full) {
		counters_add(modules->counters, COUNTER_FULL_MEMORY, 1);
	} else if (!module->parts.items[index] && modules->part_jobs) {
		modules->jobs_out++;
		job_queue_submit(modules->part_jobs, (struct job){.run = module_part_build,
		                                                  .subject = module_part_new(module, index)});
	} else if (!module->parts.items[index]) {
		module_part_build(module_part_new(module, index));
		finish_part(modules, module->parts.items[index]);
	}
	return module_part_at(module, address);
}

static struct module *take_finished(struct modules *modules)
{
	struct module *module = job_queue_take(modules->jobs);

	return module ? module : job_queue_take(modules->kernel_jobs);
}

bool modules_collect(struct modules *modules, bool *probed)
{
	bool any = false;

	for (struct module *module; (module = take_finished(modules)); any = true) {
		*probed |= module->state == MODULE_PROBING;
		modules->jobs_out--;
		advance(modules, module);
	}
	for (struct module_part *part; (part = job_queue_take(modules->part_jobs)); modules->jobs_out--)
		finish_part(modules, part);
	table_uploads_collect(&modules->uploads);
	count_failed_uploads(modules);
	return any;
}

/* Takes over a module that nothing refers to any more. */
static void retire(struct modules *modules, struct module *module)
{
	if (module->array.cells)
		table_withdraw(&modules->uploads, module->id);
	start_job(modules, modules->jobs, (struct job){module_free, module, PRIORITY_FREE, true});
}

static int newest_first(const void *a, const void *b)
{
	return COMPARE((*(struct module *const *)b)->last_mapped, (*(struct module *const *)a)->last_mapped);
}

void modules_sweep(struct modules *modules, u64 now)
{
	VEC(struct module *) unused = {0};

	hashmap_for(struct module *, module, &modules->by_key)
		if ((*module)->last_mapped < now && !(*module)->parts_out &&
		    ((*module)->state == MODULE_PROBED || (*module)->state == MODULE_LOADED))
			vec_push(&unused, *module);
	vec_sort(&unused, newest_first);
	for (size_t i = 0; i < unused.len; i++) {
		struct module *module = unused.items[i];

		mapped_file_close(&modules->guard, module->reported_device, &module->image.fd);
		/* A debug file would keep its file system busy too, and nothing would open it again. */
		if (module->names.debug.fd >= 0)
			modules_unload(modules, module);
		if (i < MAX_UNUSED && now - module->last_mapped < KEEP_UNUSED)
			continue;

		u64 report[] = {module->reported_device, module->reported_inode};
		struct module **reported = hashmap_find(&modules->by_report, report);

		if (reported && *reported == module)
			hashmap_remove(&modules->by_report, report);
		hashmap_remove(&modules->by_key, &module->key);
		retire(modules, module);
	}
	vec_free(&unused);
	if (!modules->jobs)
		return;
	job_queue_unblock(modules->jobs);
	job_queue_unblock(modules->part_jobs);
}

void modules_unload(struct modules *modules, struct module *module)
{
	retire(modules, module_unload(module, ++modules->last_id));
}
