/*
 * A hash map from one fixed-size type to another. Keys are compared as bytes, so a struct key must have
 * no padding. Adding or removing an entry moves the others.
 */
#pragma once

#include "base/types.h"

struct hashmap {
	u32 key_size;
	u32 value_size;
	size_t len;
	size_t cap;
	u32 *hashes; /* 0 marks a free slot. */
	u8 *slots;
};

#define HASHMAP(key_type, value_type)                                                                        \
	((struct hashmap){.key_size = sizeof(key_type), .value_size = sizeof(value_type)})

/* The key's value, or NULL. libbpf's static archive has a symbol of this name too. */
void *hashmap_find(const struct hashmap *map, const void *key) __asm__("pyebpf_hashmap_find");
/* The key's value, which is zero if the key is new. Only a new key moves the other values. */
__attribute__((returns_nonnull)) void *hashmap_put(struct hashmap *map, const void *key);
void hashmap_remove(struct hashmap *map, const void *key);
/* Leaves an empty map that can be used again. */
void hashmap_free(struct hashmap *map);

#define HASHMAP_USED (1U << 31)

static inline u32 hashmap_hash_words(u64 first, u64 last)
{
	unsigned __int128 product =
	        (unsigned __int128)(first ^ 0x9e3779b97f4a7c15ULL) * (last ^ 0xd6e8feb86659fd93ULL);

	return (u32)(((u64)product ^ (u64)(product >> 64)) * 0x9e3779b97f4a7c15ULL >> 32) | HASHMAP_USED;
}

/*
 * hashmap_find() for a key of two 64-bit words, or of one, which is then given twice. Each frame of each
 * sample takes several lookups, and a key in registers makes them several times quicker.
 */
static inline void *hashmap_find_words(const struct hashmap *map, u64 first, u64 last)
{
	size_t key_at = (map->value_size + 7UL) / 8;
	size_t words = key_at + map->key_size / 8;
	u32 hash = hashmap_hash_words(first, last);

	for (size_t i = hash & (map->cap - 1); map->len && map->hashes[i]; i = (i + 1) & (map->cap - 1)) {
		u64 *slot = (u64 *)(void *)map->slots + i * words;

		if (map->hashes[i] == hash && slot[key_at] == first && slot[words - 1] == last)
			return slot;
	}
	return NULL;
}

/* The value after `value`, or the first one after NULL. */
void *hashmap_next(const struct hashmap *map, const void *value);
const void *hashmap_key(const struct hashmap *map, const void *value);

#define hashmap_for(type, name, map)                                                                         \
	FOR_ONCE(map_of_##name, map)                                                                         \
		for (__typeof__(type) *(name) = hashmap_next(map_of_##name, NULL); name;                     \
		     (name) = hashmap_next(map_of_##name, name))
