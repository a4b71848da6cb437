#include "python/mimalloc.h"

/* Include/internal/mimalloc/mimalloc/types.h. A queue is its first page, its last, and their size of block.
 */
#define QUEUES 75
#define QUEUE_SIZE 24
#define SEGMENT_SIZE (32ULL << 20)
#define SLICE_SIZE (64U << 10)
#define LARGEST_SMALL_BLOCK 512
#define LATEST_HEAP 2048
#define MOST_THREADS 4096
#define MOST_PAGES (1U << 18)

/* A page's description lies at the start of its segment. _mi_segment_page_start() skips some blocks. */
static struct block_run blocks_of(const struct py_reader *py, u64 page)
{
	const struct py_table *table = py->table;
	u64 segment = page & ~(SEGMENT_SIZE - 1);
	u64 slice = (page - segment - (u64)table->mi_segment_slices) / (u64)table->mi_page_size;
	u32 size = (u32)py_field(py, page, table->mi_page_block_size);
	u32 count = (u16)py_field(py, page, table->mi_page_capacity);

	if (!size || size > LARGEST_SMALL_BLOCK || size % 8 || (u64)size * count > SLICE_SIZE)
		return (struct block_run){0};
	return (struct block_run){segment + slice * SLICE_SIZE + (size <= 64 ? 3 * size : size), size, count,
	                          (u16)py_field(py, page, table->mi_page_used)};
}

static void list_queue(const struct py_reader *py, u64 page, size_t *visited, block_run_vec *pages)
{
	for (; page && *visited < MOST_PAGES;
	     page = py_field(py, page, py->table->mi_page_next), ++*visited) {
		struct block_run run = blocks_of(py, page);

		if (run.count)
			vec_push(pages, run);
	}
}

/*
 * Patch releases move a thread state's heaps. The first is PyMem_Malloc()'s, and just before it is a pointer
 * to one of the next three (struct _mimalloc_thread_state). Returns 0 if there is none.
 */
static u64 heap_of(const struct py_reader *py, u64 tstate)
{
	u64 size = (u64)py->table->mi_heap_size;

	for (u64 heap = tstate + 8; heap < tstate + LATEST_HEAP; heap += 8) {
		u64 distance = remote_word(py->memory, heap - 8) - heap;

		if (distance && distance <= 3 * size && distance % size == 0)
			return heap;
	}
	return 0;
}

void mimalloc_list_pages(const struct py_reader *py, u64 interpreter, int heaps, block_run_vec *pages)
{
	const struct py_layout *layout = &py->table->walk;
	u64 tstate = py_field(py, interpreter, layout->interp_threads);
	size_t visited = 0;

	for (int i = 0; tstate && i < MOST_THREADS; i++, tstate = py_field(py, tstate, layout->tstate_next)) {
		u64 heap = heap_of(py, tstate);

		for (int n = 0; heap && n < heaps; n++, heap += (u64)py->table->mi_heap_size)
			for (s64 queue = 0; queue < QUEUES; queue++)
				list_queue(py,
				           py_field(py, heap, py->table->mi_heap_queues + queue * QUEUE_SIZE),
				           &visited, pages);
	}
}
