/*
 * A process's executable mappings, with their recent past: a sample is looked up as of its own time.
 * The kernel reports no munmap, so a mapping lasts until another covers it or a rescan misses it.
 */
#pragma once

#include "base/vec.h"

/* The kernel's default limit for all kinds of mapping. */
#define SPACE_MAX_MAPPINGS 65536
#define SPACE_MAX_RETIRED 4096

struct module;

struct mapping {
	u64 start;
	u64 end;
	u64 bias; /* Added to the file's virtual addresses. */
	u64 born; /* CLOCK_MONOTONIC. */
	u64 died;
	u64 used;              /* When a sample last needed it. */
	struct module *module; /* NULL for anonymous memory. */
	bool is_presumed;      /* Its file was not opened, but taken for one that we know. */
};

struct address_space {
	VEC(struct mapping) live; /* Sorted, and disjoint. */
	VEC(struct mapping) retired;
};

void space_copy(struct address_space *to, const struct address_space *from);
void space_free(struct address_space *space);

/* Replaces whatever it covers. Returns false if the space is full. */
bool space_map(struct address_space *space, struct mapping mapping);
/* Retires the live mapping at that index. */
void space_unmap(struct address_space *space, size_t index, u64 time);
/* Drops what was retired before the time. */
void space_forget(struct address_space *space, u64 time);

/* NULL if nothing was mapped there then. The result is valid until the space changes. */
struct mapping *space_find(const struct address_space *space, u64 address, u64 time);
