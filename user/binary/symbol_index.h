/*
 * Symbol tables are in no order of address. For a file that is read in parts, one pass over them notes where
 * each function starts, in four bytes a symbol. Entries and names are then read only for the parts in use.
 */
#pragma once

#include "binary/code_parts.h"
#include "binary/symtab.h"

struct symbol_index {
	struct code_parts parts;
	id_vec starts;   /* For each symbol, from the parts' base. UINT32_MAX if it is not code. */
	id_vec earliest; /* For each part, the first start of a symbol that ends in it or beyond. */
};

/* Whether the symbol may name code. Its name and size are yet to be checked. */
bool symbol_is_code(Elf64_Sym symbol);

void symbol_index_build(struct symbol_index *index, const struct image *image, u32 type,
                        struct code_parts parts);
void symbol_index_free(struct symbol_index *index);
/* Adds, in rising order, the numbers of the symbols that begin in the range, or may reach into it. */
void symbol_index_select(const struct symbol_index *index, struct address_range range, id_vec *numbers);

static inline size_t symbol_index_bytes(const struct symbol_index *index)
{
	return (index->starts.cap + index->earliest.cap) * sizeof(u32);
}
