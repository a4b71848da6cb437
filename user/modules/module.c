#include "modules/module.h"

#include <bpf/bpf.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "modules/loader.h"

/* Larger symbol tables are probed by the loader, so that the ring is drained meanwhile. */
#define MAX_INLINE_PROBE (2U << 20)
/* A script that runs again within this time finds its tables still there. */
#define KEEP_UNUSED (90 * NS_PER_S)
#define MAX_UNUSED 256

static struct module *module_new(struct modules *modules, const char *path)
{
	static const char deleted[] = " (deleted)";
	struct module *module = NEW(struct module);

	*module = (struct module){
	        .path = mem_copy(path, strlen(path) - (text_ends_with(path, deleted) ? strlen(deleted) : 0)),
	        .id = ++modules->last_id,
	        .state = MODULE_PROBED,
	        .wants_lines = modules->native_lines,
	        .root = -1,
	        .image = IMAGE_CLOSED,
	        .table_map = -1,
	};
	return module;
}

void module_probe(struct module *module, struct py_version forced_version)
{
	python_file_detect(&module->python, &module->image, forced_version);
}

static size_t table_bytes(const struct module *module)
{
	return module->table.cell_count * sizeof(*module->table.cells);
}

/* Moves the cells into a BPF map, which user space then reads in place. */
static void share_table(struct module *module, int tables)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_INNER_MAP | BPF_F_MMAPABLE);
	int map = bpf_map_create(BPF_MAP_TYPE_ARRAY, "pyebpf_rows", sizeof(u32), sizeof(struct unwind_row),
	                         module->table.cell_count, &options);
	void *cells = map < 0 ? MAP_FAILED
	                      : mmap(NULL, table_bytes(module), PROT_READ | PROT_WRITE, MAP_SHARED, map, 0);

	if (cells == MAP_FAILED) {
		fd_release(&map);
		return;
	}
	memcpy(cells, module->table.cells, table_bytes(module));
	free(module->table.cells);
	module->table.cells = cells;
	module->table_map = map;
	module->uploaded = bpf_map_update_elem(tables, &module->id, &map, BPF_ANY) == 0;
}

void module_load(struct module *module, int tables)
{
	if (module->is_kernel) {
		symbols_load_kernel(&module->symbols);
		return;
	}
	unwind_table_build(&module->table, &module->image);
	symbols_load(&module->symbols, &module->image, &module->table, module->root, module->path);
	if (module->python.interpreter)
		landmarks_find(&module->landmarks, module->python.interpreter, &module->image, &module->table,
		               &module->symbols);
	if (module->wants_lines)
		module->lines = source_lines_open(&module->image, module->root, module->path);
	fd_release(&module->root);
	share_table(module, tables);
}

void module_free(struct module *module, int tables)
{
	if (!module)
		return;
	if (module->uploaded && tables >= 0)
		bpf_map_delete_elem(tables, &module->id);
	if (module->table_map >= 0) {
		munmap(module->table.cells, table_bytes(module));
		module->table.cells = NULL;
	}
	fd_release(&module->table_map);
	fd_release(&module->root);
	image_close(&module->image);
	python_file_free(&module->python);
	unwind_table_free(&module->table);
	symbols_free(&module->symbols);
	source_lines_free(module->lines);
	vec_free(&module->landmarks);
	free(module->path);
	free(module);
}

/* Every 64-bit process has the same vDSO as we do. Its section headers come last. */
static struct module *open_vdso(struct modules *modules)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	struct module *module = module_new(modules, "[vdso]");

	module->is_elf =
	        header && image_open_memory(&module->image, header,
	                                    header->e_shoff + (size_t)header->e_shnum * header->e_shentsize);
	module->state = module->is_elf ? MODULE_PROBED : MODULE_LOADED;
	module->python.is_libc = true;
	return module;
}

int modules_init(struct modules *modules, int tables, struct py_version forced_version, struct error *error)
{
	*modules = (struct modules){.by_key = HASHMAP(struct module_key, struct module *),
	                            .forced_version = forced_version};
	modules->vdso = open_vdso(modules);
	modules->kernel = module_new(modules, "[kernel.kallsyms]");
	modules->kernel->is_kernel = true;
	if (tables < 0)
		return 0;

	int result = loader_start(&modules->loader, tables, forced_version, error);

	return result ? result : loader_start(&modules->kernel_loader, tables, forced_version, error);
}

void modules_free(struct modules *modules)
{
	loader_stop(modules->loader);
	loader_stop(modules->kernel_loader);
	/* The map of tables goes as a whole, which is much quicker than entry by entry. */
	hashmap_for(struct module *, module, &modules->by_key)
		module_free(*module, -1);
	module_free(modules->vdso, -1);
	module_free(modules->kernel, -1);
	hashmap_free(&modules->by_key);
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
	struct module *module = module_new(modules, region->path);

	module->key = key;
	module->reported_device = region->device;
	module->reported_inode = region->inode;
	module->is_elf = image_open(&module->image, fd);
	modules->unreadable += fd < 0;
	if (!module->is_elf) {
		module->state = MODULE_LOADED;
	} else if (modules->loader && python_file_cost(&module->image) > MAX_INLINE_PROBE) {
		module->state = MODULE_PROBING;
		modules->jobs++;
		loader_submit(modules->loader, module, LOADER_PROBE);
	} else {
		module_probe(module, modules->forced_version);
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
		modules->jobs++;
		loader_submit(module->is_kernel ? modules->kernel_loader : modules->loader, module,
		              LOADER_LOAD);
	}
	return module->state == MODULE_LOADED;
}

static struct module *take_finished(struct modules *modules)
{
	struct module *module = loader_take(modules->loader);

	return module ? module : loader_take(modules->kernel_loader);
}

bool modules_collect(struct modules *modules, bool *probed)
{
	bool any = false;

	for (struct module *module; (module = take_finished(modules)); any = true) {
		*probed |= module->state == MODULE_PROBING;
		module->state++;
		modules->jobs--;
		modules->oversized += module->state == MODULE_LOADED && module->is_elf &&
		                      (module->table.cut || !module->uploaded);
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
		loader_submit(modules->loader, module, LOADER_FREE);
	}
	vec_free(&unused);
}
