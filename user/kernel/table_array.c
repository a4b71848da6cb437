#include "kernel/table_array.h"

#include <bpf/bpf.h>
#include <sys/mman.h>

/* Room for the first few parts of a large file. */
#define FIRST_CELLS (16U << 10)

struct table_array table_array_empty(u32 part_count, bool wants_map)
{
	return (struct table_array){
	        .used = part_count, .part_count = part_count, .map = -1, .wants_map = wants_map};
}

void table_array_free(struct table_array *array)
{
	if (array->map >= 0)
		munmap(array->cells, table_array_bytes(array));
	else
		free(array->cells);
	fd_release(&array->map);
	*array = table_array_empty(0, false);
}

static void allocate(struct table_array *array)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_INNER_MAP | BPF_F_MMAPABLE);

	array->map = array->wants_map ? bpf_map_create(BPF_MAP_TYPE_ARRAY, "pyebpf_rows", sizeof(u32),
	                                               sizeof(*array->cells), (u32)array->capacity, &options)
	                              : -1;
	array->cells = array->map < 0 ? MAP_FAILED
	                              : mmap(NULL, table_array_bytes(array), PROT_READ | PROT_WRITE,
	                                     MAP_SHARED, array->map, 0);
	if (array->cells != MAP_FAILED)
		return;
	fd_release(&array->map);
	array->cells = mem_alloc(array->capacity, sizeof(*array->cells));
}

/* BPF goes on reading the old array, which stays true, until it is given the new one. */
static void grow(struct table_array *array, size_t needed)
{
	struct table_array old = *array;

	array->capacity = array->part_count == 1 ? needed : MAX(2 * needed, FIRST_CELLS);
	allocate(array);
	if (old.cells)
		memcpy(array->cells, old.cells, old.used * sizeof(*old.cells));
	table_array_free(&old);
}

bool table_array_add(struct table_array *array, u32 index, const struct unwind_table *part)
{
	bool moves = array->used + part->cell_count > array->capacity;
	struct unwind_part listed = {(u32)array->used, part->row_count};
	u64 word;

	if (moves)
		grow(array, array->used + part->cell_count);
	memcpy(array->cells + array->used, part->cells, part->cell_count * sizeof(*part->cells));
	array->used += part->cell_count;
	/* Last, and in one store: BPF may be searching the array on another CPU. */
	memcpy(&word, &listed, sizeof(word));
	__atomic_store_n((u64 *)(void *)array->cells + index, word, __ATOMIC_RELEASE);
	return moves;
}

struct unwind_row *table_array_part(const struct table_array *array, u32 index)
{
	struct unwind_part listed;

	memcpy(&listed, &array->cells[index], sizeof(listed));
	return array->cells + listed.first_cell;
}
