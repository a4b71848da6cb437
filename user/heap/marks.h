/* A set of objects, which takes a bit for each 16 bytes of the memory that they are in. */
#pragma once

#include "base/hashmap.h"
#include "base/memory.h"

#define MARKED_SPAN (1U << 18)

struct object_marks {
	struct hashmap spans; /* To their bits. */
};

#define OBJECT_MARKS ((struct object_marks){HASHMAP(u64, u8 *)})

static inline bool is_marked(const struct object_marks *marks, u64 address)
{
	u8 **bits = hashmap_find_words(&marks->spans, address / MARKED_SPAN, address / MARKED_SPAN);

	return bits && (*bits)[address % MARKED_SPAN / 128] >> (address / 16 % 8) & 1;
}

static inline void mark_object(struct object_marks *marks, u64 address)
{
	u64 span = address / MARKED_SPAN;
	u8 **bits = hashmap_find_words(&marks->spans, span, span);

	if (!bits)
		*(bits = hashmap_put(&marks->spans, &span)) = mem_alloc(MARKED_SPAN / 128, 1);
	(*bits)[address % MARKED_SPAN / 128] |= 1U << (address / 16 % 8);
}

static inline void object_marks_free(struct object_marks *marks)
{
	hashmap_for(u8 *, bits, &marks->spans)
		free(*bits);
	hashmap_free(&marks->spans);
}
