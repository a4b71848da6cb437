/*
 * The cells of one file's unwind table, laid out as contract.h says. They lie in a BPF array that is mapped,
 * so user space reads them in place, and adds a part without a system call. If the kernel has no room, they
 * lie on the heap and serve user space alone.
 */
#pragma once

#include "binary/unwind_table.h"

struct table_array {
	struct unwind_row *cells;
	size_t used;
	size_t capacity;
	u32 part_count;
	int map;        /* -1 while the cells are on the heap. */
	bool wants_map; /* False if there is no BPF to share them with. */
};

/* It takes no memory until a part is added. */
struct table_array table_array_empty(u32 part_count, bool wants_map);
void table_array_free(struct table_array *array);

/* Copies a part's cells in. Returns true if all cells had to move to a new array, which BPF has yet to get.
 */
bool table_array_add(struct table_array *array, u32 index, const struct unwind_table *part);
/* The cells of a part that has been added. */
struct unwind_row *table_array_part(const struct table_array *array, u32 index);

static inline size_t table_array_bytes(const struct table_array *array)
{
	return array->capacity * sizeof(*array->cells);
}
