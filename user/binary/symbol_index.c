#include "binary/symbol_index.h"

#define NOWHERE UINT32_MAX

bool symbol_is_code(Elf64_Sym symbol)
{
	int kind = ELF64_ST_TYPE(symbol.st_info);

	return symbol.st_shndx != SHN_UNDEF && symbol.st_shndx < SHN_LORESERVE &&
	       (kind == STT_FUNC || kind == STT_GNU_IFUNC || kind == STT_NOTYPE);
}

void symbol_index_build(struct symbol_index *index, const struct image *image, u32 type,
                        struct code_parts parts)
{
	SCOPED(symtab_free) struct symtab table;
	u64 code_size = MIN((u64)parts.count * UNWIND_PART_SIZE, NOWHERE);

	*index = (struct symbol_index){.parts = parts};
	symtab_open(&table, image, type, WINDOW_PASS);
	for (u32 i = 0; i < parts.count; i++)
		vec_push(&index->earliest, NOWHERE);
	vec_reserve(&index->starts, symtab_count(&table));
	for (size_t i = 0; i < symtab_count(&table); i++) {
		Elf64_Sym symbol = symtab_at(&table, i);
		bool is_code = symbol_is_code(symbol) && symbol.st_value - parts.base < code_size;
		u32 start = is_code ? (u32)(symbol.st_value - parts.base) : NOWHERE;
		u32 *earliest = &index->earliest.items[code_part_of(
		        parts, symbol.st_value + MIN(symbol.st_size, UINT32_MAX))];

		vec_push(&index->starts, start);
		*earliest = MIN(*earliest, start);
	}
	for (u32 i = parts.count - 1; i; i--)
		index->earliest.items[i - 1] = MIN(index->earliest.items[i - 1], index->earliest.items[i]);
	vec_trim(&index->starts);
	vec_trim(&index->earliest);
}

void symbol_index_free(struct symbol_index *index)
{
	vec_free(&index->starts);
	vec_free(&index->earliest);
}

void symbol_index_select(const struct symbol_index *index, struct address_range range, id_vec *numbers)
{
	if (!index->starts.len)
		return;

	const u32 *starts = index->starts.items;
	u32 end = (u32)MIN(range.end - index->parts.base, NOWHERE);
	u32 first = (u32)MIN(range.start - index->parts.base,
	                     index->earliest.items[code_part_of(index->parts, range.start)]);

	for (size_t i = 0, count = first < end ? index->starts.len : 0; i < count; i++)
		if (starts[i] - first < end - first)
			vec_push(numbers, (u32)i);
}
