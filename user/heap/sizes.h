/* What an object takes by itself: as much as it has asked of the allocators, which is what tracemalloc
 * counts. */
#pragma once

#include "heap/types.h"

struct object_size {
	u64 bytes;
	u64 resident; /* With the allocator's rounding, and without pages that are not in memory. */
	u64 buffer;   /* The part of that which is an array's. */
	u64 items;    /* Of a container. */
};

/* Where a container has its number of items, or 0. */
u64 object_length_address(const struct py_reader *py, const struct heap_object *object);
/* Where a list, a dict or a set has its items now, or 0. */
u64 object_table(const struct py_reader *py, const struct heap_object *object);
/* `most` is all that the process has mapped: anything larger was read while it changed. */
struct object_size object_size(const struct py_reader *py, const struct heap_object *object, u64 most);
/* The data of a NumPy array that owns it, or 0. */
u64 ndarray_data(const struct py_reader *py, u64 array, u64 *bytes);
/* What a tensor shares with its views, or 0. */
u64 tensor_storage(const struct py_reader *py, u64 tensor);
/* The size of its data, where that is in main memory. */
struct object_size storage_size(const struct py_reader *py, u64 storage, u64 most);
