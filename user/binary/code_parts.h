/*
 * A large file's code is cut into parts of UNWIND_PART_SIZE bytes, and only the parts that samples touch get
 * an unwind table and symbols. A small file is all one part.
 */
#pragma once

#include "base/types.h"
#include "bpf/contract.h"

struct code_parts {
	u64 base;  /* The virtual address at which the first begins. */
	u32 count; /* At least 1. */
};

struct address_range {
	u64 start;
	u64 end;
};

#define ALL_ADDRESSES ((struct address_range){0, UINT64_MAX})

/* Every address belongs to some part: the last takes all those beyond the code. */
static inline u32 code_part_of(struct code_parts parts, u64 address)
{
	return (u32)MIN((address - parts.base) / UNWIND_PART_SIZE, parts.count - 1);
}

static inline struct address_range code_part_range(struct code_parts parts, u32 index)
{
	u64 start = parts.base + (u64)index * UNWIND_PART_SIZE;

	return (struct address_range){start, index + 1 < parts.count ? start + UNWIND_PART_SIZE : UINT64_MAX};
}
