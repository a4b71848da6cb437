/* What a process takes of the host, by kind. */
#pragma once

#include "base/types.h"

/* The first five add up to its RSS. */
enum footprint_kind {
	FOOTPRINT_OBJECTS,
	FOOTPRINT_BUFFERS,
	FOOTPRINT_FREE,
	FOOTPRINT_NATIVE,
	FOOTPRINT_FILES,
	FOOTPRINT_RSS,
	FOOTPRINT_SHARED,
	FOOTPRINT_SWAPPED,
	FOOTPRINT_DESCRIPTORS, /* From here on they are counts. */
	FOOTPRINT_THREADS,
	FOOTPRINT_KINDS,
};

struct footprint {
	u64 of[FOOTPRINT_KINDS];
};

/* The first three must be filled in. Native memory is what they leave of the anonymous memory. */
void footprint_read(struct footprint *footprint, u32 pid);
