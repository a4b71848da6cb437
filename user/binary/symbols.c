#include "binary/symbols.h"

#include <stdio.h>

#include "binary/debug_file.h"
#include "binary/instruction.h"

#define MAX_NAME_BYTES (256U << 20)
#define MAX_STUBS 65536
/* Symbols may share one name, so a small table could otherwise be copied out to MAX_NAME_BYTES. */
#define MAX_GROWTH 4

struct gathering {
	struct symbols *symbols;
	const struct unwind_table *unwind;
	struct address_range range;
	u64 step; /* In which the symbol tables are read. */
};

struct stub {
	u64 address;
	u64 size;
	u64 slot; /* In the GOT. Its relocation names the function that the stub leads to. */
};

typedef VEC(struct stub) stub_vec;

void symbols_add(struct symbols *symbols, u64 address, u64 size, const char *name, size_t length)
{
	if (!length || symbols->names.len > MAX_NAME_BYTES)
		return;
	vec_push(&symbols->list,
	         (struct symbol){address, (u32)MIN(size, UINT32_MAX), (u32)symbols->names.len});
	vec_append(&symbols->names, name, length);
	vec_push(&symbols->names, '\0');
}

/* Without its version suffix. */
static size_t name_length(const char *name)
{
	size_t length = strnlen(name, SYMTAB_MAX_NAME);
	const char *version = memchr(name, '@', length);

	return version ? (size_t)(version - name) : length;
}

static size_t name_limit(const struct symbols *symbols, const struct symtab *table)
{
	return symbols->names.len + MAX_GROWTH * (table->entries.size + table->names.size);
}

static void add_symbol(const struct gathering *g, struct symtab *table, size_t number)
{
	Elf64_Sym symbol = symtab_at(table, number);
	u64 start = symbol.st_value;
	u64 size = symbol.st_size;

	if (!symbol_is_code(symbol))
		return;
	if (!size) {
		const struct function_extent *function = unwind_table_function(g->unwind, start);

		/* A signal trampoline's FDE starts one byte early. */
		if (!function || start - g->unwind->base - function->start > 1)
			return;
		start = g->unwind->base + function->start;
		size = function->end - function->start;
	}
	if (start >= g->range.end || (start < g->range.start && size <= g->range.start - start))
		return;

	const char *name = symtab_name(table, symbol);

	/* "$x" marks code on aarch64, and ".L" a local label. */
	if (name[0] != '$' && name[0] != '.')
		symbols_add(g->symbols, start, size, name, name_length(name));
}

/* A symbol without a size lies at the start of an FDE, which may be before the range, or one byte after it.
 */
static struct address_range range_of_starts(const struct gathering *g)
{
	const struct function_extent *first = unwind_table_function(g->unwind, g->range.start);

	return (struct address_range){first ? g->unwind->base + first->start : g->range.start,
	                              g->range.end + (g->range.end < UINT64_MAX)};
}

static void add_table(const struct gathering *g, const struct image *image, u32 type,
                      const struct symbol_index *index)
{
	SCOPED(symtab_free) struct symtab table;
	id_vec numbers = {0};

	symtab_open(&table, image, type, g->step);
	symbol_index_select(index, range_of_starts(g), &numbers);

	size_t count = index->parts.count ? numbers.len : symtab_count(&table);
	size_t limit = name_limit(g->symbols, &table);

	for (size_t i = 0; i < count && g->symbols->names.len < limit; i++)
		add_symbol(g, &table, numbers.len ? numbers.items[i] : i);
	vec_free(&numbers);
}

static void list_stubs(stub_vec *stubs, const struct image *image, struct address_range range)
{
	static const char *const sections[] = {".plt", ".plt.sec", ".plt.got"};

	for (size_t i = 0; i < COUNT(sections); i++) {
		const Elf64_Shdr *plt = image_section(image, sections[i]);
		u64 step = plt && (plt->sh_entsize == 8 || plt->sh_entsize == 24) ? plt->sh_entsize : 16;
		u64 size = plt && plt->sh_size < image->size ? MIN(plt->sh_size, MAX_STUBS * step) : 0;

		for (u64 at = i ? 0 : ARCH_PLT_HEADER; at < size && plt->sh_addr + at < range.end; at += step)
			if (plt->sh_addr + at + step > range.start)
				vec_push(stubs, (struct stub){plt->sh_addr + at, step, 0});
	}
}

static void name_stubs(const struct gathering *g, const struct image *image, const stub_vec *stubs)
{
	SCOPED(symtab_free) struct symtab dynamic;
	SCOPED(decoder_close) struct decoder decoder;
	relocation_vec relocations = {0};
	u64 lowest = UINT64_MAX;
	u64 highest = 0;

	decoder_open(&decoder, image);
	vec_for(stub, stubs) {
		stub->slot = decoder_stub_slot(&decoder, stub->address);
		lowest = stub->slot ? MIN(lowest, stub->slot) : lowest;
		highest = MAX(highest, stub->slot);
	}
	symtab_open(&dynamic, image, SHT_DYNSYM, g->step);
	relocations_load(&relocations, image, lowest, highest);

	size_t limit = name_limit(g->symbols, &dynamic);

	vec_for(stub, stubs) {
		Elf64_Sym symbol = relocation_symbol(relocations_find(&relocations, stub->slot), &dynamic);

		if (symbol.st_name && g->symbols->names.len < limit) {
			SCOPED(mem_release)
			char *name = mem_format("%.*s@plt", SYMTAB_MAX_NAME, symtab_name(&dynamic, symbol));

			symbols_add(g->symbols, stub->address, stub->size, name, strlen(name));
		}
	}
	vec_free(&relocations);
}

/* Of several names for one address the best sorts first: "read" before "__libc_read". */
static int by_address_then_name(const void *a, const void *b, void *names)
{
	const struct symbol *left = a;
	const struct symbol *right = b;

	if (left->address != right->address)
		return COMPARE(left->address, right->address);

	const char *left_name = (const char *)names + left->name;
	const char *right_name = (const char *)names + right->name;
	int order = COMPARE(strspn(left_name, "_"), strspn(right_name, "_"));

	/* Then the earlier table, which is the exported one. */
	return order ? order : COMPARE(left->name, right->name);
}

void symbols_sort(struct symbols *symbols)
{
	struct symbols unique = {0};

	if (symbols->list.len)
		qsort_r(symbols->list.items, symbols->list.len, sizeof(struct symbol), by_address_then_name,
		        symbols->names.items);
	vec_for(symbol, &symbols->list)
		if (!unique.list.len || vec_last(&unique.list).address != symbol->address)
			symbols_add(&unique, symbol->address, symbol->size, symbols_name(symbols, symbol),
			            strlen(symbols_name(symbols, symbol)));
	symbols_free(symbols);
	vec_trim(&unique.list);
	vec_trim(&unique.names);
	*symbols = unique;
}

void symbol_source_open(struct symbol_source *source, const struct image *image, int root, const char *path)
{
	*source = (struct symbol_source){.image = image, .debug = IMAGE_CLOSED};
	if (image_section_of_type(image, SHT_SYMTAB) || debug_file_open(&source->debug, image, root, path))
		return;
	if (debug_file_open_embedded(&source->debug, image))
		source->unpacked = source->debug.size;
}

static const struct image *full_image(const struct symbol_source *source)
{
	return source->debug.fd >= 0 ? &source->debug : source->image;
}

void symbol_source_index(struct symbol_source *source, struct code_parts parts)
{
	symbol_index_build(&source->dynamic, source->image, SHT_DYNSYM, parts);
	symbol_index_build(&source->full, full_image(source), SHT_SYMTAB, parts);
}

void symbol_source_close(struct symbol_source *source)
{
	image_close(&source->debug);
	symbol_index_free(&source->dynamic);
	symbol_index_free(&source->full);
	*source = SYMBOL_SOURCE_CLOSED;
}

void symbols_load(struct symbols *symbols, const struct symbol_source *source,
                  const struct unwind_table *table, struct address_range range)
{
	struct gathering g = {symbols, table, range, source->full.parts.count ? WINDOW_LOOKUP : WINDOW_WHOLE};
	stub_vec stubs = {0};

	*symbols = (struct symbols){0};
	add_table(&g, source->image, SHT_DYNSYM, &source->dynamic);
	add_table(&g, full_image(source), SHT_SYMTAB, &source->full);
	list_stubs(&stubs, source->image, range);
	if (stubs.len)
		name_stubs(&g, source->image, &stubs);
	vec_free(&stubs);
	symbols_sort(symbols);
}

void symbols_load_kernel(struct symbols *symbols)
{
	/* kallsyms gives no sizes. A function ends where the next symbol starts, but not further than this.
	 */
	const u64 largest = 1U << 17;
	FILE *file = fopen("/proc/kallsyms", "re");
	char line[1024];

	*symbols = (struct symbols){0};
	while (file && fgets_unlocked(line, sizeof(line), file)) {
		char *rest;
		u64 address = strtoull(line, &rest, 16);

		/* __pfx_ is the padding before a function. */
		if (address && strlen(rest) > 3 && strchr("tTwW", rest[1]) &&
		    strncmp(rest + 3, "__pfx_", 6) != 0 && rest[3] != '$')
			symbols_add(symbols, address, largest, rest + 3, strcspn(rest + 3, "\t\n"));
	}
	if (file)
		fclose(file);
	symbols_sort(symbols);
}

void symbols_free(struct symbols *symbols)
{
	vec_free(&symbols->list);
	vec_free(&symbols->names);
}

const struct symbol *symbols_find(const struct symbols *symbols, u64 address)
{
	size_t count = vec_count_up_to(&symbols->list, address, address);
	const struct symbol *symbol = count ? &symbols->list.items[count - 1] : NULL;

	return symbol && address - symbol->address < symbol->size ? symbol : NULL;
}
