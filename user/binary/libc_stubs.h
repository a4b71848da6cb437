/*
 * Unwind rules for the assembly with which glibc and musl start and end a thread. There the stack changes
 * under the code, and the CFI is missing or describes only the parent. Each piece is known by its bytes,
 * since these functions are seldom exported.
 */
#pragma once

#include "binary/code_parts.h"
#include "binary/image.h"
#include "bpf/shared_state.h"

#define LIBC_STUB_MAX_ROWS 3

/* Each row lasts until the next one, and the last until the end of the code. */
struct libc_stub {
	struct address_range code;
	bool is_whole_function; /* Otherwise it goes on from the code before it. */
	u32 row_count;
	struct {
		u64 address;
		struct unwind_rule rule;
	} rows[LIBC_STUB_MAX_ROWS];
};

typedef VEC(struct libc_stub) libc_stub_vec;

/* Appends those that lie in or near the range. Only a C library, or a file that needs none, is searched. */
void libc_stubs_find(const struct image *image, struct address_range range, libc_stub_vec *stubs);
