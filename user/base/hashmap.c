#include "base/hashmap.h"

#include <string.h>
#include <xxhash.h>

#include "base/memory.h"

/* A slot is the value, then the key, each padded to 8 bytes. */
static size_t key_offset(const struct hashmap *map)
{
	return (map->value_size + 7UL) & ~7UL;
}

static size_t slot_size(const struct hashmap *map)
{
	return key_offset(map) + ((map->key_size + 7UL) & ~7UL);
}

static u8 *slot_at(const struct hashmap *map, size_t index)
{
	return map->slots + index * slot_size(map);
}

static u64 word_at(const void *key, size_t index)
{
	u64 word;

	memcpy(&word, (const u8 *)key + 8 * index, sizeof(word));
	return word;
}

static bool is_short(const struct hashmap *map)
{
	return map->key_size == 8 || map->key_size == 16;
}

static inline u32 hash_key(const struct hashmap *map, const void *key)
{
	return is_short(map) ? hashmap_hash_words(word_at(key, 0), word_at(key, map->key_size / 16))
	                     : (u32)XXH3_64bits(key, map->key_size) | HASHMAP_USED;
}

static inline bool same_key(const struct hashmap *map, const void *a, const void *b)
{
	size_t last = map->key_size / 16;

	return is_short(map) ? word_at(a, 0) == word_at(b, 0) && word_at(a, last) == word_at(b, last)
	                     : memcmp(a, b, map->key_size) == 0;
}

/* The key's slot, or the free one where it belongs. */
static inline size_t probe(const struct hashmap *map, const void *key, u32 hash)
{
	size_t index = hash & (map->cap - 1);

	while (map->hashes[index] &&
	       (map->hashes[index] != hash || !same_key(map, slot_at(map, index) + key_offset(map), key)))
		index = (index + 1) & (map->cap - 1);
	return index;
}

static void grow(struct hashmap *map)
{
	struct hashmap old = *map;

	map->cap = old.cap ? old.cap * 2 : 8;
	map->hashes = mem_alloc(map->cap, sizeof(u32));
	map->slots = mem_alloc(map->cap, slot_size(map));
	for (size_t i = 0; i < old.cap; i++) {
		if (!old.hashes[i])
			continue;
		size_t index = probe(map, slot_at(&old, i) + key_offset(map), old.hashes[i]);
		map->hashes[index] = old.hashes[i];
		memcpy(slot_at(map, index), slot_at(&old, i), slot_size(map));
	}
	hashmap_free(&old);
}

void *hashmap_find(const struct hashmap *map, const void *key)
{
	if (!map->len)
		return NULL;
	size_t index = probe(map, key, hash_key(map, key));
	return map->hashes[index] ? slot_at(map, index) : NULL;
}

void *hashmap_put(struct hashmap *map, const void *key)
{
	if (map->len * 4 >= map->cap * 3 && !hashmap_find(map, key))
		grow(map);

	u32 hash = hash_key(map, key);
	size_t index = probe(map, key, hash);
	u8 *slot = slot_at(map, index);

	if (!map->hashes[index]) {
		map->hashes[index] = hash;
		map->len++;
		memset(slot, 0, key_offset(map));
		memcpy(slot + key_offset(map), key, map->key_size);
	}
	return slot;
}

void hashmap_remove(struct hashmap *map, const void *key)
{
	if (!map->len)
		return;

	size_t mask = map->cap - 1;
	size_t hole = probe(map, key, hash_key(map, key));

	if (!map->hashes[hole])
		return;
	/* Close the hole with each later entry that a probe would otherwise no longer reach. */
	for (size_t i = (hole + 1) & mask; map->hashes[i]; i = (i + 1) & mask) {
		if (((i - map->hashes[i]) & mask) < ((i - hole) & mask))
			continue;
		map->hashes[hole] = map->hashes[i];
		memcpy(slot_at(map, hole), slot_at(map, i), slot_size(map));
		hole = i;
	}
	map->hashes[hole] = 0;
	map->len--;
}

void hashmap_free(struct hashmap *map)
{
	free(map->hashes);
	free(map->slots);
	*map = (struct hashmap){.key_size = map->key_size, .value_size = map->value_size};
}

void *hashmap_next(const struct hashmap *map, const void *value)
{
	size_t index = value ? (size_t)((const u8 *)value - map->slots) / slot_size(map) + 1 : 0;

	while (index < map->cap && !map->hashes[index])
		index++;
	return index < map->cap ? slot_at(map, index) : NULL;
}

const void *hashmap_key(const struct hashmap *map, const void *value)
{
	return (const u8 *)value + key_offset(map);
}
