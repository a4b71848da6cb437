/* A file's initialised variables as the loader would leave them, if it loaded the file at its own addresses.
 */
#pragma once

#include "binary/image.h"

/* In place of a pointer into another file. */
#define STATIC_DATA_IMPORTED UINT64_MAX

struct static_data {
	u64 start; /* The virtual address of the first word. */
	VEC(u64)
	words; /* Of all writable segments, with zeroes between them. Empty if that is over 16 MiB. */
};

void static_data_load(struct static_data *data, const struct image *image);
void static_data_free(struct static_data *data);

/* `count` words at the address, or NULL if they are not all there. */
const u64 *static_data_at(const struct static_data *data, u64 address, size_t count);
