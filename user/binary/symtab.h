/* One of a file's symbol tables, and the relocations that refer to it. Only what is asked for is read. */
#pragma once

#include "binary/file_window.h"

/* Longer names are cut. */
#define SYMTAB_MAX_NAME 4096

struct symtab {
	struct file_window entries;
	struct file_window names;
	struct file_window hash; /* The loader's index of .dynsym by name; may be empty. */
	bool is_gnu_hash;
};

/* `type` is SHT_SYMTAB or SHT_DYNSYM, and `step` a WINDOW_*. A table that is missing comes out empty. */
void symtab_open(struct symtab *table, const struct image *image, u32 type, u64 step);
void symtab_free(struct symtab *table);
/* The bytes of its entries and their names. */
u64 symtab_size(const struct image *image, u32 type);

static inline size_t symtab_count(const struct symtab *table)
{
	return table->entries.size / sizeof(Elf64_Sym);
}

/* Where there is no such symbol, these give zeroes: an undefined one without a name. */
Elf64_Sym symtab_at(struct symtab *table, size_t index);
/* The symbol of that name which the file defines. Without a hash table, this reads the whole table. */
Elf64_Sym symtab_find(struct symtab *table, const char *name);

static inline bool symtab_defines(struct symtab *table, const char *name)
{
	return symtab_find(table, name).st_shndx != SHN_UNDEF;
}

/* Whether the file needs a symbol from another that matches one of the NULL-terminated patterns. */
bool symtab_imports_any(struct symtab *table, const char *const *patterns);

/* Valid until the table's next use. */
const char *symtab_name(struct symtab *table, Elf64_Sym symbol);

typedef VEC(Elf64_Rela) relocation_vec;

/* The dynamic relocations of the kinds below that fill in an address from `lowest` to `highest`, sorted. */
void relocations_load(relocation_vec *relocations, const struct image *image, u64 lowest, u64 highest);
/* NULL if nothing fills in that address. */
const Elf64_Rela *relocations_find(const relocation_vec *relocations, u64 address);
/* The symbol that a relocation names. Accepts NULL. */
Elf64_Sym relocation_symbol(const Elf64_Rela *relocation, struct symtab *dynamic);

enum relocation_kind {
	RELOCATION_OTHER,
	RELOCATION_ADDRESS,
	RELOCATION_COPY,
	RELOCATION_TLS_MODULE,
	RELOCATION_TLS_OFFSET,
	RELOCATION_TLS_DESCRIPTOR,
};

enum relocation_kind relocation_kind(const Elf64_Rela *relocation);
