#include "binary/symbol_index.h"

#define NOWHERE UINT32_MAX

bool symbol_is_code(Elf64_Sym symbol)
{
	int kind = ELF64_ST_TYPE(symbol.st_info);

	return symbol.st_shndx != SHN_UNDEF && symbol.st_shndx < SHN_LORESERVE &&
	       (kind == STT_FUNC || kind == STT_GNU_IFUNC || kind == STT_NOTYPE);
}

/* Lists each symbol's start, and counts those of each part in its `end`. */
static void read_starts(struct symbol_index *index, struct symtab *table, id_vec *starts)
{
	struct code_parts parts = index->parts;
	u64 code_size = MIN((u64)parts.count * UNWIND_PART_SIZE, NOWHERE);

	for (size_t i = 0; i < symtab_count(table); i++) {
		Elf64_Sym symbol = symtab_at(table, i);
		bool is_code = symbol_is_code(symbol) && symbol.st_value - parts.base < code_size;
		u32 start = is_code ? (u32)(symbol.st_value - parts.base) : NOWHERE;
		u64 end = symbol.st_value + MIN(symbol.st_size, UINT32_MAX);
		struct indexed_part *last = &index->by_part.items[code_part_of(parts, end)];

		vec_push(starts, start);
		last->earliest = MIN(last->earliest, start);
		if (is_code)
			index->by_part.items[start / UNWIND_PART_SIZE].end++;
	}
}

void symbol_index_build(struct symbol_index *index, const struct image *image, u32 type,
                        struct code_parts parts)
{
	SCOPED(symtab_free) struct symtab table;
	id_vec starts = {0};

	*index = (struct symbol_index){.parts = parts};
	for (u32 i = 0; i < parts.count; i++)
		vec_push(&index->by_part, (struct indexed_part){.earliest = NOWHERE});
	vec_trim(&index->by_part);
	symtab_open(&table, image, type, WINDOW_PASS);
	read_starts(index, &table, &starts);

	struct indexed_part *by_part = index->by_part.items;

	for (u32 i = parts.count - 1; i; i--)
		by_part[i - 1].earliest = MIN(by_part[i - 1].earliest, by_part[i].earliest);
	/* A counting sort: each part's `end` is set to its beginning, and moves on as the part is filled. */
	for (u32 i = 0; i < parts.count; i++) {
		u32 count = by_part[i].end;

		by_part[i].end = (u32)index->symbols.len;
		index->symbols.len += count;
	}
	vec_trim(&index->symbols);
	for (u32 i = 0; i < starts.len; i++)
		if (starts.items[i] != NOWHERE)
			index->symbols.items[by_part[starts.items[i] / UNWIND_PART_SIZE].end++] =
			        (struct indexed_symbol){starts.items[i], i};
	vec_free(&starts);
}

void symbol_index_free(struct symbol_index *index)
{
	vec_free(&index->symbols);
	vec_free(&index->by_part);
}

void symbol_index_select(const struct symbol_index *index, struct address_range range, id_vec *numbers)
{
	if (!index->symbols.len)
		return;

	struct code_parts parts = index->parts;
	const struct indexed_part *by_part = index->by_part.items;
	u64 first = MIN(range.start - parts.base, by_part[code_part_of(parts, range.start)].earliest);
	u32 first_part = code_part_of(parts, parts.base + first);

	for (u32 i = first_part ? by_part[first_part - 1].end : 0;
	     i < by_part[code_part_of(parts, range.end)].end; i++) {
		struct indexed_symbol symbol = index->symbols.items[i];

		if (symbol.start >= first && symbol.start < range.end - parts.base)
			vec_push(numbers, symbol.number);
	}
}
