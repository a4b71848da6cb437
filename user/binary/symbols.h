/* The names of functions, by address. A name is given only to addresses that it covers. */
#pragma once

#include "binary/symbol_index.h"
#include "binary/unwind_table.h"

struct symbol {
	u64 address;
	u32 size;
	u32 name; /* An offset into `names`. */
};

struct symbols {
	VEC(struct symbol) list; /* Sorted. */
	VEC(char) names;
};

/* Where a file's names are: .dynsym, its PLT stubs, and its own .symtab or that of a debug file. */
struct symbol_source {
	const struct image *image;
	struct image debug; /* Separate or embedded. Closed if the file has a .symtab, or none was found. */
	size_t unpacked;    /* The size of an embedded one, which lies in memory. */
	struct symbol_index dynamic;
	struct symbol_index full;
};

/* `root` and `path` are as for debug_file_open(). The image must outlive the source. */
void symbol_source_open(struct symbol_source *source, const struct image *image, int root, const char *path);
/* Makes it cheap to load one part at a time. */
void symbol_source_index(struct symbol_source *source, struct code_parts parts);
void symbol_source_close(struct symbol_source *source);
#define SYMBOL_SOURCE_CLOSED ((struct symbol_source){.debug = IMAGE_CLOSED})

static inline size_t symbol_source_bytes(const struct symbol_source *source)
{
	return source->unpacked + symbol_index_bytes(&source->dynamic) + symbol_index_bytes(&source->full);
}

/*
 * Gathers the names of the code in the range. The range's table gives a size to symbols that lack one. Safe
 * from several threads.
 */
void symbols_load(struct symbols *symbols, const struct symbol_source *source,
                  const struct unwind_table *table, struct address_range range);
/* The kernel's, from /proc/kallsyms. Comes out empty if their addresses are hidden. */
void symbols_load_kernel(struct symbols *symbols);
void symbols_free(struct symbols *symbols);

void symbols_add(struct symbols *symbols, u64 address, u64 size, const char *name, size_t length);
/* Keeps the best name of each address. */
void symbols_sort(struct symbols *symbols);
/* NULL if no symbol covers the address. */
const struct symbol *symbols_find(const struct symbols *symbols, u64 address);

static inline const char *symbols_name(const struct symbols *symbols, const struct symbol *symbol)
{
	return symbols->names.items + symbol->name;
}

static inline size_t symbols_bytes(const struct symbols *symbols)
{
	return symbols->list.cap * sizeof(struct symbol) + symbols->names.cap;
}
