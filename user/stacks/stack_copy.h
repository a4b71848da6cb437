/*
 * Copies of a thread's stack, for walks that user space finishes. A thread's successive copies differ in
 * little but the innermost page, so those that must be kept share their pages.
 */
#pragma once

#include "base/hashmap.h"

struct kept_page;

struct stack_copy {
	u64 start; /* A multiple of READ_GRANULE. */
	size_t size;
	const u8 *bytes;
	struct kept_page **pages; /* In place of `bytes`, in a kept copy. */
};

struct stack_store {
	struct hashmap newest; /* From an address to struct kept_page *. */
	size_t bytes;
};

#define STACK_STORE ((struct stack_store){.newest = HASHMAP(u64, struct kept_page *)})

/* Returns false unless all of it is in the copy. */
bool stack_copy_read(const struct stack_copy *copy, void *to, size_t size, u64 from);

/* Keeps the copy's whole pages, until they are released. */
struct stack_copy stack_store_keep(struct stack_store *store, struct stack_copy copy);
/* Accepts a zeroed copy. The store holds no memory once all are released. */
void stack_store_release(struct stack_store *store, struct stack_copy *copy);
