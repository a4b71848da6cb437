/*
 * CPython's allocator of small objects (Objects/obmalloc.c), in a live process. It takes memory in arenas,
 * cuts each into pools, and gives each pool one size of block. Its table of arenas lists all of that memory,
 * so the rest of the address space need never be looked at. Only the main interpreter's arenas are found.
 */
#pragma once

#include "python/mimalloc.h"
#include "python/runtime.h"

#define LARGEST_POOL 16384
#define MOST_POOLS 128 /* In one arena. */
#define POOL_HEADER 48
/* Under -X dev a block starts with its size, a letter, and seven bytes of padding. */
#define DEBUG_HEADER 16
#define DEBUG_MARK 0xfdfdfdfdfdfdfdffULL

/* A struct arena_object. */
struct arena {
	u64 address; /* 0 if the entry is unused. */
	u64 carved_to;
	u32 free_pools;
	u32 all_pools;
	u64 first_free_pool;
	u64 next;
	u64 previous;
};

typedef VEC(struct arena) arena_vec;

/* Replaces `arenas` with the table. Returns false if there is none, since another allocator is in use. */
bool arenas_read(const struct runtime *runtime, const struct py_reader *py, arena_vec *arenas);

/* The address of the arena's nth pool, or 0 if that has never been used. */
u64 arena_pool(const struct py_reader *py, const struct arena *arena, u32 n);

struct pool {
	u32 arena;      /* Its place in the table. */
	u32 block_size; /* 0 if it is no pool. */
	u32 used;       /* How many blocks are. */
	u32 used_to;    /* The offset from which no block has been used. At most LARGEST_POOL. */
};

struct pool pool_at(const struct py_reader *py, u64 address);

/* Of a pool whose block_size is not 0. */
static inline struct block_run pool_blocks(u64 address, struct pool pool)
{
	return (struct block_run){address + POOL_HEADER, pool.block_size,
	                          (MAX(pool.used_to, POOL_HEADER) - POOL_HEADER) / pool.block_size,
	                          pool.used};
}
