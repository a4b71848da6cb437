/* What libFuzzer calls, and how a target says that a promise was broken. */
#pragma once

#include <assert.h>

#include "binary/unwind_table.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

/* BPF searches the cells by halves, and follows rule_cell. */
static inline void check_unwind_table(const struct unwind_table *table)
{
	assert(table->row_count && table->cells[0].offset == 0);
	for (u32 i = 0; i < table->row_count; i++) {
		assert(!i || table->cells[i - 1].offset < table->cells[i].offset);
		assert(table->cells[i].rule_cell >= table->row_count);
		assert(table->cells[i].rule_cell + RULE_CELLS <= table->cell_count);
		assert(unwind_table_rule(table, table->base + table->cells[i].offset).kind <= RULE_CLONE);
	}
}
