#include "python/arenas.h"

#include "python/dicts.h"

#define LARGEST_BLOCK 512
/* The table starts with this many entries, and doubles. */
#define FIRST_TABLE 16
#define LARGEST_TABLE (1U << 20)
#define MAX_SEARCHED_DATA (16U << 20)

/* The end of a struct pool_header. */
#define POOL_TAIL_AT 32
struct pool_tail {
	u32 arena;
	u32 size_index;
	u32 next_offset;
	u32 max_next_offset;
};

static u32 pool_size(const struct py_reader *py)
{
	return py->table->minor >= 10 ? LARGEST_POOL : 4096;
}

u64 arena_pool(const struct py_reader *py, const struct arena *arena, u32 n)
{
	u64 size = pool_size(py);
	u64 pool = ((arena->address + size - 1) & -size) + n * size;

	return arena->address && n < MOST_POOLS && pool < arena->carved_to ? pool : 0;
}

struct pool pool_at(const struct py_reader *py, u64 address)
{
	struct pool_tail tail;

	if (!remote_read(py->memory, address + POOL_TAIL_AT, &tail, sizeof(tail)))
		return (struct pool){0};

	u32 size = pool_size(py) - tail.max_next_offset;

	/* Blocks are multiples of 16 bytes, or before 3.8 perhaps of 8. */
	if (size > LARGEST_BLOCK || (size != 16 * (tail.size_index + 1) && size != 8 * (tail.size_index + 1)))
		return (struct pool){0};
	return (struct pool){tail.arena, size, (u32)remote_word(py->memory, address),
	                     MIN(tail.next_offset, pool_size(py))};
}

static bool is_in_use(const struct arena *arena)
{
	return arena->address && arena->address % 16 == 0 &&
	       arena->carved_to - arena->address <= (u64)MOST_POOLS * LARGEST_POOL && arena->all_pools &&
	       arena->all_pools <= MOST_POOLS && arena->free_pools <= arena->all_pools;
}

/* Whether the entry that a known pool names as its own really holds that pool. */
static bool is_table(const struct py_reader *py, u64 table, u64 pool, u32 index)
{
	struct arena arena;

	return table && table % 16 == 0 &&
	       remote_read(py->memory, table + index * sizeof(arena), &arena, sizeof(arena)) &&
	       is_in_use(&arena) && pool >= arena.address && pool < arena.carved_to;
}

/* The variable that points at the table is static, and a stripped file has no name for it. */
static u64 search_variable(const struct runtime *runtime, const struct py_reader *py, u64 pool, u32 index)
{
	const struct interpreter *python = runtime->interpreter;
	u64 start = (runtime->bias + python->data_start) & ~7ULL;
	size_t size = MIN(MIN(python->data_size, MAX_SEARCHED_DATA) + python->bss_size, MAX_SEARCHED_DATA);
	SCOPED(mem_release) u64 *words = mem_resize(NULL, size / 8 + 1, 8);

	for (size_t i = remote_read_sparse(py->memory, start, words, size) / 8; i--;)
		if (words[i] - start >= size && is_table(py, words[i], pool, index))
			return start + 8 * i - runtime->bias;
	return 0;
}

static u64 find_table(const struct runtime *runtime, const struct py_reader *py)
{
	/* That is a small object which every process has. */
	u64 pool = py_modules(py, runtime->walk.interpreters) & -(u64)pool_size(py);
	struct pool known = pool_at(py, pool);
	u64 *variable = &runtime->interpreter->arenas;

	if (!known.block_size)
		return 0;

	u64 table = *variable ? remote_word(py->memory, runtime->bias + *variable) : 0;

	if (is_table(py, table, pool, known.arena))
		return table;
	*variable = search_variable(runtime, py, pool, known.arena);
	return *variable ? remote_word(py->memory, runtime->bias + *variable) : 0;
}

/* The unused entries form a list, so all but one of them point at another entry. */
static bool are_entries(const struct arena *entries, size_t count, u64 table)
{
	size_t ends = 0;

	for (const struct arena *entry = entries; entry < entries + count; entry++) {
		u64 offset = entry->next - table;
		bool is_linked = offset % sizeof(*entry) == 0 && offset / sizeof(*entry) < LARGEST_TABLE;

		ends += !entry->address && !entry->next;
		if (entry->address ? !is_in_use(entry) : entry->next && !is_linked)
			return false;
	}
	return ends <= 1;
}

/* The table's length is in another static variable, so it is told by where the entries end. */
bool arenas_read(const struct runtime *runtime, const struct py_reader *py, arena_vec *arenas)
{
	u64 table = find_table(runtime, py);

	arenas->len = 0;
	for (size_t length = FIRST_TABLE; table && length <= LARGEST_TABLE; length *= 2) {
		size_t added = length - arenas->len;

		vec_reserve(arenas, length);

		struct arena *entries = arenas->items + arenas->len;

		if (!remote_read(py->memory, table + arenas->len * sizeof(*entries), entries,
		                 added * sizeof(*entries)) ||
		    (arenas->len && !are_entries(entries, added, table)))
			break;
		arenas->len = length;
	}
	return table;
}
