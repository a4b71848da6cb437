/* A typed, growable array. All zeroes is an empty one. Growing it moves its items. */
#pragma once

#include <string.h>

#include "base/memory.h"

#define VEC(type)                                                                                            \
	struct {                                                                                             \
		__typeof__(type) *items;                                                                     \
		size_t len;                                                                                  \
		size_t cap;                                                                                  \
	}

NEVER_NULL void *vec_grow(void *items, size_t *cap, size_t wanted, size_t item_size);

#define vec_item_size(vec) sizeof(__typeof__(*(vec)->items))

#define vec_reserve(vec, wanted)                                                                             \
	({                                                                                                   \
		__auto_type vec_grown = (vec);                                                               \
		size_t vec_room = (wanted);                                                                  \
		if (!vec_grown->items || vec_room > vec_grown->cap)                                          \
			vec_grown->items = vec_grow(vec_grown->items, &vec_grown->cap, vec_room,             \
			                            vec_item_size(vec_grown));                               \
	})

#define vec_push(vec, ...)                                                                                   \
	({                                                                                                   \
		__typeof__(*(vec)->items) vec_pushed = __VA_ARGS__;                                          \
		__auto_type vec_to = (vec);                                                                  \
		vec_reserve(vec_to, vec_to->len + 1);                                                        \
		vec_to->items[vec_to->len++] = vec_pushed;                                                   \
		(void)0;                                                                                     \
	})

#define vec_append(vec, source, count)                                                                       \
	({                                                                                                   \
		__auto_type vec_to = (vec);                                                                  \
		size_t vec_added = (count);                                                                  \
		vec_reserve(vec_to, vec_to->len + vec_added);                                                \
		if (vec_added)                                                                               \
			memcpy(vec_to->items + vec_to->len, source, vec_added * vec_item_size(vec_to));      \
		(void)(vec_to->len += vec_added);                                                            \
	})

/* Makes `index` valid; new items are zero. */
#define vec_cover(vec, index)                                                                                \
	({                                                                                                   \
		__auto_type vec_to = (vec);                                                                  \
		size_t vec_wanted = (size_t)(index) + 1;                                                     \
		vec_reserve(vec_to, vec_wanted);                                                             \
		if (vec_wanted > vec_to->len) {                                                              \
			memset(vec_to->items + vec_to->len, 0,                                               \
			       (vec_wanted - vec_to->len) * vec_item_size(vec_to));                          \
			vec_to->len = vec_wanted;                                                            \
		}                                                                                            \
	})

#define vec_insert(vec, index, ...)                                                                          \
	({                                                                                                   \
		__typeof__(*(vec)->items) vec_inserted = __VA_ARGS__;                                        \
		__auto_type vec_to = (vec);                                                                  \
		size_t vec_at = (index);                                                                     \
		vec_reserve(vec_to, vec_to->len + 1);                                                        \
		memmove(vec_to->items + vec_at + 1, vec_to->items + vec_at,                                  \
		        (vec_to->len++ - vec_at) * vec_item_size(vec_to));                                   \
		vec_to->items[vec_at] = vec_inserted;                                                        \
		(void)0;                                                                                     \
	})

#define vec_remove(vec, index)                                                                               \
	({                                                                                                   \
		__auto_type vec_from = (vec);                                                                \
		size_t vec_at = (index);                                                                     \
		(void)memmove(vec_from->items + vec_at, vec_from->items + vec_at + 1,                        \
		              (--vec_from->len - vec_at) * vec_item_size(vec_from));                         \
	})

/* Gives back the room that growing left over. */
#define vec_trim(vec)                                                                                        \
	({                                                                                                   \
		__auto_type vec_trimmed = (vec);                                                             \
		vec_trimmed->cap = vec_trimmed->len;                                                         \
		(void)(vec_trimmed->items = mem_resize(vec_trimmed->items, vec_trimmed->cap,                 \
		                                       vec_item_size(vec_trimmed)));                         \
	})

#define vec_sort(vec, compare)                                                                               \
	({                                                                                                   \
		__auto_type vec_sorted = (vec);                                                              \
		if (vec_sorted->len > 1)                                                                     \
			qsort(vec_sorted->items, vec_sorted->len, vec_item_size(vec_sorted), compare);       \
	})

#define vec_last(vec)                                                                                        \
	(*({                                                                                                 \
		__auto_type vec_whole = (vec);                                                               \
		&vec_whole->items[vec_whole->len - 1];                                                       \
	}))

/* The variable points at each item in turn. */
#define vec_for(name, vec)                                                                                   \
	FOR_ONCE(vec_of_##name, vec)                                                                         \
		for (__typeof__(vec_of_##name->items + 0)(name) = vec_of_##name->items;                      \
		     (name) && (name) < vec_of_##name->items + vec_of_##name->len; (name)++)

/* In a vector sorted by `field`: how many items have field <= key. */
#define vec_count_up_to(vec, field, key)                                                                     \
	({                                                                                                   \
		__auto_type vec_searched = (vec);                                                            \
		__typeof__(1 ? vec_searched->items->field : (key)) vec_key = (key);                          \
		size_t vec_low = 0;                                                                          \
		size_t vec_high = vec_searched->len;                                                         \
		while (vec_low < vec_high) {                                                                 \
			size_t vec_middle = vec_low + (vec_high - vec_low) / 2;                              \
			if (vec_searched->items[vec_middle].field <= vec_key)                                \
				vec_low = vec_middle + 1;                                                    \
			else                                                                                 \
				vec_high = vec_middle;                                                       \
		}                                                                                            \
		vec_low;                                                                                     \
	})

#define vec_free(vec)                                                                                        \
	({                                                                                                   \
		__auto_type vec_freed = (vec);                                                               \
		free(vec_freed->items);                                                                      \
		vec_freed->items = NULL;                                                                     \
		(void)(vec_freed->len = vec_freed->cap = 0);                                                 \
	})

typedef VEC(u8) byte_vec;
typedef VEC(u32) id_vec;
