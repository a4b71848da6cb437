/*
 * Symbol tables are in no order of address. For a file that is read in parts, one pass over them notes where
 * each function starts, in eight bytes each. Entries and names are then read only for the parts in use.
 */
#pragma once

#include "binary/code_parts.h"
#include "binary/symtab.h"

struct indexed_symbol {
	u32 start; /* From the parts' base. */
	u32 number;
};

struct indexed_part {
	u32 end;      /* In `symbols`, of those that start in this part. */
	u32 earliest; /* The first start of a symbol that ends in this part or beyond. */
};

struct symbol_index {
	struct code_parts parts;
	VEC(struct indexed_symbol) symbols; /* By the part that they start in, and then by number. */
	VEC(struct indexed_part) by_part;
};

/* Whether the symbol may name code. Its name and size are yet to be checked. */
bool symbol_is_code(Elf64_Sym symbol);

void symbol_index_build(struct symbol_index *index, const struct image *image, u32 type,
                        struct code_parts parts);
void symbol_index_free(struct symbol_index *index);
/* Adds the numbers of the symbols that begin in the range, or may reach into it. */
void symbol_index_select(const struct symbol_index *index, struct address_range range, id_vec *numbers);

static inline size_t symbol_index_bytes(const struct symbol_index *index)
{
	return index->symbols.cap * sizeof(struct indexed_symbol) +
	       index->by_part.cap * sizeof(struct indexed_part);
}
