/* The pages from which a free-threaded build allocates. Each thread has heaps of its own. */
#pragma once

#include "python/objects.h"

/* Blocks of one size, side by side. */
struct block_run {
	u64 start;
	u32 block_size;
	u32 count; /* Of those that have ever been used. */
	u32 used;
};

typedef VEC(struct block_run) block_run_vec;

/* PyMem_Malloc() has the first heap, and objects have the others. */
#define MIMALLOC_HEAPS 4

/* Appends those with small blocks, of the first `heaps` of each of the interpreter's living threads. */
void mimalloc_list_pages(const struct py_reader *py, u64 interpreter, int heaps, block_run_vec *pages);
