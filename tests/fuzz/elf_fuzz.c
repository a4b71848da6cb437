/* Everything that we do with a file that a process has mapped. */
#include "fuzz.h"

#include "modules/module.h"
#include "naming/demangle.h"

static void check_symbols(const struct symbols *symbols)
{
	vec_for(symbol, &symbols->list) {
		assert(!symbol->size || symbols_find(symbols, symbol->address) == symbol);
		free(demangle(symbols_name(symbols, symbol)));
	}
}

/* Inputs are too small to be read in parts of their own accord, so a boundary is put inside their code. */
static void read_in_parts(struct symbol_source *source, u64 boundary)
{
	struct code_parts parts = {image_code_start(source->image), 3};
	struct table_array array = table_array_empty(parts.count, false);
	struct address_range ranges[] = {{parts.base, parts.base + boundary},
	                                 {parts.base + boundary, UINT64_MAX},
	                                 code_part_range(parts, 2)};

	symbol_source_index(source, parts);
	for (u32 i = 0; i < COUNT(ranges); i++) {
		SCOPED(unwind_table_free) struct unwind_table table;
		SCOPED(symbols_free) struct symbols symbols;

		unwind_table_build_part(&table, source->image, ranges[i]);
		check_unwind_table(&table);
		table_array_add(&array, i, &table);
		symbols_load(&symbols, source, &table, ranges[i]);
		check_symbols(&symbols);
	}
	table_array_free(&array);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	SCOPED(image_close) struct image image;

	if (!image_open_memory(&image, data, size))
		return 0;

	SCOPED(python_file_free) struct python_file python;
	SCOPED(unwind_table_free) struct unwind_table table;
	SCOPED(symbols_free) struct symbols symbols;
	SCOPED(symbol_source_close) struct symbol_source source;
	landmark_vec landmarks = {0};
	u64 bias;

	python_file_cost(&image);
	image_load_bias(&image, 1ULL << 40, size, 0, &bias);
	python_file_detect(&python, &image, (struct py_version){size % 2 ? 3 : 0, 12, false});
	unwind_table_build(&table, &image);
	check_unwind_table(&table);
	symbol_source_open(&source, &image, -1, "/lib/specimen.so");
	symbols_load(&symbols, &source, &table, ALL_ADDRESSES);
	check_symbols(&symbols);
	read_in_parts(&source, (image_code_end(&image) - table.base) / 4 * (1 + size % 3));
	if (python.interpreter)
		landmarks_find(&landmarks, python.interpreter, &image, &table, &symbols);
	vec_free(&landmarks);
	return 0;
}
