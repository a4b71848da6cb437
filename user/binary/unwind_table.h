/* The unwind table of a file or a part of it, in the form that BPF searches, and the extents of its
 * functions. */
#pragma once

#include "binary/code_parts.h"
#include "binary/image.h"

/* The rest of a larger file is unwound as if it had no CFI. */
#define UNWIND_MAX_ROWS (8U << 20)

struct function_extent {
	u32 start; /* From the table's base. */
	u32 end;
	u32 next_in_file; /* The start of the FDE after it, if that one begins inside a frame; else 0. */
};

struct unwind_table {
	u64 base;                 /* The virtual address that offsets count from. */
	struct unwind_row *cells; /* Rows, then rules. The first row starts at 0. */
	u32 row_count;
	u32 cell_count;
	VEC(struct function_extent) functions; /* Sorted. */
	bool cut;                              /* It reached UNWIND_MAX_ROWS. */
};

/* Never fails: where the file is unreadable, the rule is RULE_NONE. */
void unwind_table_build(struct unwind_table *table, const struct image *image);
/* Reads only what .eh_frame_hdr lists for the range. The table is right only within it, and has no
 * next_in_file. */
void unwind_table_build_part(struct unwind_table *table, const struct image *image,
                             struct address_range range);

/* A copy of a .eh_frame that is loaded at `address`. */
struct frame_section {
	u64 address;
	byte_vec bytes;
};

typedef VEC(struct frame_section) frame_section_vec;

/* For generated code, which has no file. `memory` has its sections of code. The range's start becomes the
 * base. */
void unwind_table_build_loaded(struct unwind_table *table, const struct image *memory,
                               const frame_section_vec *sections, struct address_range range);
/* Frees `cells` too, unless the caller has set it to NULL. */
void unwind_table_free(struct unwind_table *table);

struct unwind_rule unwind_table_rule(const struct unwind_table *table, u64 address);
/* The FDE that covers the address, or NULL. */
const struct function_extent *unwind_table_function(const struct unwind_table *table, u64 address);
