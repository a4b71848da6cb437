#include "modules/cache.h"

#include <sys/auxv.h>
#include <sys/stat.h>

#include "base/text.h"

/* Larger symbol tables are probed by a job, so that the ring is drained meanwhile. */
#define MAX_INLINE_PROBE (2U << 20)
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
	                            .by_key = HASHMAP(struct module_key, struct module *)};
	modules->vdso = open_vdso(modules);
	modules->kernel = new_module(modules, "[kernel.kallsyms]");
	modules->kernel->is_kernel = true;
}

int modules_start(struct modules *modules, struct error *error)
{
	int result = job_queue_start(&modules->jobs, error);

	return result ? result : job_queue_start(&modules->kernel_jobs, error);
}

/* The map of tables goes as a whole, which is much quicker than entry by entry. */
static void discard(struct module *module)
{
	if (module)
		module->options.tables = -1;
	module_free(module);
}

void modules_free(struct modules *modules)
{
	job_queue_stop(modules->jobs);
	job_queue_stop(modules->kernel_jobs);
	hashmap_for(struct module *, module, &modules->by_key)
		discard(*module);
	discard(modules->vdso);
	discard(modules->kernel);
	hashmap_free(&modules->by_key);
}

/* Moves it on from a state in which a job had it. */
static void advance(struct modules *modules, struct module *module)
{
	if (++module->state == MODULE_LOADED && module->is_elf && modules->options.tables >= 0)
		counters_add(modules->counters, COUNTER_FULL_TABLES,
		             module->table.cut || !module->upload.is_searchable);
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

static u64 nanoseconds(struct timespec time)
{
	return (u64)time.tv_sec * NS_PER_S + (u64)time.tv_nsec;
}

static struct module_key key_of(int fd, const struct code_region *region)
{
	struct stat status;

	if (fd < 0 || fstat(fd, &status) != 0)
		return (struct module_key){.device = region->device, .inode = region->inode};
	return (struct module_key){
	        .device = status.st_ctim.tv_nsec ? 0 : status.st_dev,
	        .inode = status.st_ino,
	        .size = (u64)status.st_size,
	        .modified = nanoseconds(status.st_mtim),
	        .changed = nanoseconds(status.st_ctim),
	};
}

/* For a process that was gone before we could open its files. */
static struct module *find_by_report(const struct modules *modules, const struct code_region *region)
{
	struct module *newest = NULL;

	hashmap_for(struct module *, entry, &modules->by_key) {
		struct module *module = *entry;

		if (module->image.fd >= 0 && module->reported_inode == region->inode &&
		    module->reported_device == region->device &&
		    text_starts_with(region->path, module->path) && (!newest || module->id > newest->id))
			newest = module;
	}
	return newest;
}

static struct module *add_module(struct modules *modules, const struct code_region *region,
                                 struct module_key key, int fd)
{
	struct module *module = new_module(modules, region->path);

	module->key = key;
	module->reported_device = region->device;
	module->reported_inode = region->inode;
	module->is_elf = image_open(&module->image, fd);
	counters_add(modules->counters, COUNTER_UNREADABLE_FILES, fd < 0);
	if (!module->is_elf) {
		module->state = MODULE_LOADED;
	} else {
		module->state = MODULE_PROBING;
		start_job(modules, python_file_cost(&module->image) > MAX_INLINE_PROBE ? modules->jobs : NULL,
		          (struct job){.run = module_probe, module, PRIORITY_PROBE});
	}
	return *(struct module **)hashmap_put(&modules->by_key, &key) = module;
}

struct module *modules_get(struct modules *modules, u32 pid, const struct code_region *region, u64 now)
{
	if (!region->inode)
		return strcmp(region->path, "[vdso]") == 0 ? modules->vdso : NULL;

	int fd = proc_open_mapped(pid, region);
	struct module_key key = key_of(fd, region);
	struct module **known = hashmap_find(&modules->by_key, &key);
	struct module *module = fd < 0 ? find_by_report(modules, region) : NULL;

	if (!module && !known) {
		module = add_module(modules, region, key, fd);
	} else if (!module) {
		module = *known;
		if (module->is_elf && module->image.fd < 0)
			module->image.fd = fd;
		else
			fd_release(&fd);
	}
	module->last_mapped = now;
	return module;
}

bool modules_require(struct modules *modules, struct module *module, u32 pid)
{
	if (module->state == MODULE_PROBED) {
		module->state = MODULE_LOADING;
		module->root = module->is_kernel ? -1 : proc_open_root(pid);
		start_job(modules, module->is_kernel ? modules->kernel_jobs : modules->jobs,
		          (struct job){.run = module_load, module, PRIORITY_LOAD});
	}
	return module->state == MODULE_LOADED;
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
	return any;
}

static int newest_first(const void *a, const void *b)
{
	return COMPARE((*(struct module *const *)b)->last_mapped, (*(struct module *const *)a)->last_mapped);
}

void modules_sweep(struct modules *modules, u64 now)
{
	VEC(struct module *) unused = {0};

	hashmap_for(struct module *, module, &modules->by_key)
		if ((*module)->last_mapped < now &&
		    ((*module)->state == MODULE_PROBED || (*module)->state == MODULE_LOADED))
			vec_push(&unused, *module);
	vec_sort(&unused, newest_first);
	for (size_t i = 0; i < unused.len; i++) {
		struct module *module = unused.items[i];

		fd_release(&module->image.fd);
		if (i < MAX_UNUSED && now - module->last_mapped < KEEP_UNUSED)
			continue;
		hashmap_remove(&modules->by_key, &module->key);
		start_job(modules, modules->jobs, (struct job){module_free, module, PRIORITY_FREE, true});
	}
	vec_free(&unused);
}
