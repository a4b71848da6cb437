/* The names of functions, by address. A name is given only to addresses that it covers. */
#pragma once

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

/*
 * Gathers .symtab, .dynsym, separate and embedded debug files, and PLT stubs. `root` and `path` are as
 * for debug_file_open(). The table gives a size to symbols that lack one.
 */
void symbols_load(struct symbols *symbols, const struct image *image, const struct unwind_table *table,
                  int root, const char *path);
/* The kernel's, from /proc/kallsyms. Comes out empty if their addresses are hidden. */
void symbols_load_kernel(struct symbols *symbols);
void symbols_free(struct symbols *symbols);

void symbols_add(struct symbols *symbols, u64 address, u64 size, const char *name, size_t length);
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
