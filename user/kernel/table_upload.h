/* Gives BPF one file's unwind table. The cells move into a BPF array, which user space then reads in place.
 */
#pragma once

#include "binary/unwind_table.h"

struct table_upload {
	int map; /* -1 while the cells are on the heap. */
	bool is_searchable;
};

/* `tables` is the map of all tables. If the kernel has no room, user space can still use the table. */
struct table_upload table_upload(int tables, u32 id, struct unwind_table *table);
/* Frees the table. Taking it out of `tables` waits for an RCU grace period; -1 leaves it there. */
void table_withdraw(int tables, u32 id, struct table_upload *upload, struct unwind_table *table);
