/*
 * Unwind rules for code without CFI, such as OpenBLAS's kernels and musl. Each function is followed from its
 * prologue along every branch, keeping count of what it does to the stack pointer. It gets rules only if all
 * paths agree, and each return finds the stack as it was on entry. The resolver then checks, as it does for
 * any frame, that the return address follows a call instruction. Only x86-64 has this.
 */
#pragma once

#include "binary/cfi.h"
#include "binary/code_parts.h"
#include "binary/image.h"

struct prologue_search {
	struct address_range code; /* It holds no function that has CFI. */
	u64 wanted_end;            /* Functions that start from here on are of no interest. */
	bool starts_function;      /* Otherwise its start may even lie inside an instruction. */
};

/* Visits each stretch of code that it has rules for, in rising order. `budget` counts instructions down. */
void prologue_infer(const struct image *image, struct prologue_search search, u32 *budget,
                    const struct cfi_visitor *visitor);
