/*
 * A built-in that ends by jumping to a helper leaves no frame, and in a stripped file the helper has no name.
 * Python calls built-ins through pointers. So if a helper is found called through a pointer, while nothing
 * points at it and only one built-in jumps to it, then that built-in is what was called.
 */
#pragma once

#include "binary/builtins.h"
#include "binary/symbols.h"

struct tail_call {
	u64 helper;
	u64 jump; /* Its address, inside the built-in. */
};

typedef VEC(struct tail_call) tail_call_vec;

/* For a file that is read whole. `symbols` are its exported ones. */
void tail_calls_find(tail_call_vec *calls, const struct image *image, const struct unwind_table *table,
                     const struct symbols *symbols, const struct builtins *builtins);
/* The address of the jump that leads to the function, or 0. */
u64 tail_calls_jump_to(const tail_call_vec *calls, u64 helper);
