/* What is built for one part of a file at a time, against what is built for all of it at once. */
#include "support.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "modules/cache.h"

#define LINK "gcc -O1 -fno-toplevel-reorder -shared -fPIC"

struct tables {
	struct unwind_table unwind;
	struct symbols symbols;
};

static void tables_free(struct tables *tables)
{
	unwind_table_free(&tables->unwind);
	symbols_free(&tables->symbols);
}

static void build_large(void)
{
	shell("test -e large.o || $PYTHON $SAMPLES/../../workloads/large_library.py | " LINK
	      " -c -o large.o -xc -; " LINK " -o large.so large.o");
}

static const char *name_at(const struct tables *tables, u64 address)
{
	const struct symbol *symbol = symbols_find(&tables->symbols, address);

	return symbol ? symbols_name(&tables->symbols, symbol) : "";
}

static u64 extent_at(const struct tables *tables, u64 address)
{
	const struct function_extent *function = unwind_table_function(&tables->unwind, address);

	return function ? (u64)function->start << 32 | function->end : 0;
}

static void compare_at(const struct tables *whole, const struct tables *part, u64 address)
{
	struct unwind_rule wanted = unwind_table_rule(&whole->unwind, address);
	struct unwind_rule got = unwind_table_rule(&part->unwind, address);

	if (memcmp(&wanted, &got, sizeof(got)) != 0 ||
	    extent_at(whole, address) != extent_at(part, address) ||
	    strcmp(name_at(whole, address), name_at(part, address)) != 0)
		fail_msg("at %#" PRIx64 ": rule %d in '%s', not rule %d in '%s'", address, got.kind,
		         name_at(part, address), wanted.kind, name_at(whole, address));
}

/* On both sides of each place where something changes in `edges`. */
static void compare_edges(const struct tables *whole, const struct tables *part, const struct tables *edges,
                          struct address_range range)
{
	VEC(u64) places = {0};

	vec_push(&places, range.start);
	vec_push(&places, range.end);
	for (u32 i = 0; i < edges->unwind.row_count; i++)
		if (edges->unwind.base + edges->unwind.cells[i].offset - range.start < UNWIND_PART_SIZE)
			vec_push(&places, edges->unwind.base + edges->unwind.cells[i].offset);
	vec_for(symbol, &edges->symbols.list) {
		if (symbol->address > range.end || symbol->address + symbol->size < range.start)
			continue;
		vec_push(&places, symbol->address);
		vec_push(&places, symbol->address + symbol->size);
	}
	vec_for(place, &places)
		for (u64 address = *place - 1; address != *place + 1; address++)
			if (address >= range.start && address < range.end)
				compare_at(whole, part, address);
	vec_free(&places);
}

static void compare_file(const char *path)
{
	SCOPED(fd_release) int root = open(scratch(), O_PATH | O_CLOEXEC);
	SCOPED(image_close) struct image image;
	SCOPED(symbol_source_close) struct symbol_source source;
	SCOPED(tables_free) struct tables whole;

	open_image(&image, path);
	symbol_source_open(&source, &image, root, "/lib.so");
	unwind_table_build(&whole.unwind, &image);
	symbols_load(&whole.symbols, &source, &whole.unwind, ALL_ADDRESSES);
	assert_true(whole.unwind.row_count > 1000 && whole.symbols.list.len > 10);

	struct code_parts parts = {
	        whole.unwind.base,
	        (u32)((image_code_end(&image) - whole.unwind.base) / UNWIND_PART_SIZE + 1)};

	symbol_source_index(&source, parts);
	for (u32 i = 0; i < parts.count; i++) {
		struct address_range range = code_part_range(parts, i);
		SCOPED(tables_free) struct tables part;

		unwind_table_build_part(&part.unwind, &image, range);
		symbols_load(&part.symbols, &source, &part.unwind, range);
		range.end = range.start + UNWIND_PART_SIZE;
		compare_edges(&whole, &part, &whole, range);
		compare_edges(&whole, &part, &part, range);
	}
}

static const char *library_of(const char *name, const char *function)
{
	Dl_info library;

	assert_true(dladdr(dlsym(dlopen(name, RTLD_LAZY), function), &library));
	return library.dli_fname;
}

TEST(parts_of_installed_libraries_agree_with_the_whole)
{
	compare_file(library_of("libc.so.6", "getpid"));
	compare_file(library_of("libc.so.6", "_dl_allocate_tls"));
	compare_file(library_of("libstdc++.so.6", "__cxa_demangle"));
}

TEST(parts_agree_where_functions_span_several)
{
	build_large();
	compare_file("large.so");
	shell("objcopy --only-keep-debug large.so lib.debug; objcopy -S --add-gnu-debuglink=lib.debug "
	      "large.so");
	compare_file("large.so");
	shell("for place in 40 44 60; do "
	      "dd if=/dev/zero of=large.so bs=1 count=4 seek=$place conv=notrunc status=none; done");
	compare_file("large.so");
}

TEST(both_kinds_of_hash_table_find_every_export)
{
	build_large();
	for (int is_gnu = 0; is_gnu < 2; is_gnu++) {
		SCOPED(image_close) struct image image;
		SCOPED(symtab_free) struct symtab listed;
		SCOPED(symtab_free) struct symtab hashed;

		shell(LINK " -Wl,--hash-style=%s -o hashed.so large.o", is_gnu ? "gnu" : "sysv");
		open_image(&image, "hashed.so");
		symtab_open(&listed, &image, SHT_DYNSYM, WINDOW_WHOLE);
		symtab_open(&hashed, &image, SHT_DYNSYM, WINDOW_LOOKUP);
		assert_true(symtab_count(&listed) > 2000 && hashed.is_gnu_hash == is_gnu);
		for (size_t i = 1; i < symtab_count(&listed); i++) {
			Elf64_Sym symbol = symtab_at(&listed, i);
			bool is_export = symbol.st_shndx && ELF64_ST_BIND(symbol.st_info) != STB_LOCAL;

			assert_int_equal(symtab_find(&hashed, symtab_name(&listed, symbol)).st_value,
			                 is_export ? symbol.st_value : 0);
		}
		assert_false(symtab_defines(&hashed, "PyCode_Type"));
		assert_true(hashed.names.bytes.cap < listed.names.size / 20);
	}
}

TEST(text_is_found_across_two_reads)
{
	SCOPED(mem_release) char *path = mem_format("%s/text", scratch());

	shell("{ head -c 1048570 /dev/zero; echo PyCode_Type; } >text");

	SCOPED(image_close) struct image image = {.fd = open(path, O_RDONLY | O_CLOEXEC), .size = 1048582};
	SCOPED(file_window_free)
	struct file_window window = file_window_over(&image, 0, image.size, WINDOW_PASS);

	assert_true(file_window_contains(&window, "PyCode_Type"));
	assert_false(file_window_contains(&window, "PyCode_Typo"));
}

struct loaded {
	struct modules modules;
	counter_vec counters;
	struct module *module;
	u64 climb;
};

static void note_module(void *context, const struct code_region *region)
{
	struct loaded *l = context;

	if (strstr(region->path, "/mapped.so"))
		l->module = modules_get(&l->modules, (u32)getpid(), region, 1);
}

static void load_large(struct loaded *l, bool python_only)
{
	SCOPED(mem_release) char *path = mem_format("%s/mapped.so", scratch());
	Dl_info library;

	build_large();
	shell("test -e mapped.so || cp large.so mapped.so");
	assert_true(dladdr(dlsym(dlopen(path, RTLD_LAZY), "climb"), &library));
	*l = (struct loaded){.climb = (u64)library.dli_saddr - (u64)library.dli_fbase};
	modules_init(&l->modules, (struct module_options){.python_only = python_only}, &l->counters);
	proc_code_regions((u32)getpid(), note_module, l);
	assert_non_null(l->module);
}

static void loaded_free(struct loaded *l)
{
	modules_free(&l->modules);
	vec_free(&l->counters);
}

static const struct module_part *require(struct loaded *l, u64 address)
{
	return modules_require_part(&l->modules, l->module, address, (u32)getpid());
}

TEST(a_large_module_holds_what_was_asked_for_and_says_so)
{
	SCOPED(loaded_free) struct loaded l;

	load_large(&l, false);

	const struct module_part *part = require(&l, l.climb);
	struct unwind_rule rule = unwind_table_rule(&part->table, l.climb);
	size_t bytes = module_bytes(l.module);
	size_t names = 0;

	assert_string_equal(symbols_name(&part->symbols, symbols_find(&part->symbols, l.climb)), "climb");
	assert_null(module_part_at(l.module, l.climb / 2));
	l.modules.is_full = true;
	assert_null(require(&l, l.climb / 2));
	assert_ptr_equal(require(&l, l.climb), part);
	assert_int_equal(counters_get(&l.counters, COUNTER_FULL_MEMORY), 1);
	l.modules.is_full = false;

	const void *first_array = l.module->array.cells;

	for (u64 address = 0; address < l.climb; address += UNWIND_PART_SIZE)
		names += require(&l, address)->symbols.names.len;
	assert_true(names > 4 * bytes && module_bytes(l.module) > names);
	assert_ptr_not_equal(l.module->array.cells, first_array);
	assert_memory_equal((struct unwind_rule[]){unwind_table_rule(&part->table, l.climb)}, &rule,
	                    sizeof(rule));

	modules_unload(&l.modules, l.module);
	assert_int_equal(module_bytes(l.module), 0);
	assert_non_null(require(&l, l.climb));
	assert_int_equal(module_bytes(l.module), bytes);
}

TEST(a_module_outlasts_the_job_that_builds_its_part)
{
	SCOPED(loaded_free) struct loaded l;
	struct error error;

	load_large(&l, false);
	assert_true(modules_require(&l.modules, l.module, (u32)getpid()));
	assert_int_equal(modules_start(&l.modules, &error), 0);
	assert_null(require(&l, l.climb));
	modules_sweep(&l.modules, 1000 * NS_PER_S);
	assert_int_equal(l.modules.by_key.len, 1);
	for (; modules_busy(&l.modules); usleep(1000))
		modules_collect(&l.modules, &(bool){false});
	assert_non_null(symbols_find(&require(&l, l.climb)->symbols, l.climb));
}

TEST(python_only_reads_no_symbols)
{
	SCOPED(loaded_free) struct loaded l;

	load_large(&l, true);

	const struct module_part *part = require(&l, l.climb);

	assert_int_equal(unwind_table_rule(&part->table, l.climb).kind, RULE_FRAME);
	assert_int_equal(part->symbols.list.len + symbol_source_bytes(&l.module->names), 0);
	assert_null(module_part_at(l.module, l.climb / 2));
	assert_true(modules_require(&l.modules, l.modules.kernel, 0));
	assert_int_equal(module_bytes(l.modules.kernel), 0);
}

RUN_TESTS(CASE(parts_of_installed_libraries_agree_with_the_whole),
          CASE(parts_agree_where_functions_span_several), CASE(both_kinds_of_hash_table_find_every_export),
          CASE(text_is_found_across_two_reads), CASE(a_large_module_holds_what_was_asked_for_and_says_so),
          CASE(a_module_outlasts_the_job_that_builds_its_part), CASE(python_only_reads_no_symbols))
