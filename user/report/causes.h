/* What report says of why threads waited, of work that others did for them, and of memory. */
#pragma once

#include "analysis/cores.h"
#include "analysis/stalls.h"
#include "analysis/touches.h"
#include "base/json.h"
#include "report/sections.h"

/* What only the order of the samples tells. It must stay where it is. */
struct causes {
	struct stalls stalls;
	struct cores cores;
	struct touches touches;
};

/* Call it before the dataset is read. */
void causes_watch(struct causes *causes, struct dataset *dataset);
/* Call it after reading_select(), and before reading_simplify(). */
void causes_finish(struct causes *causes, const struct view_options *options);
void causes_free(struct causes *causes);

/* Those of the tables of waits, wakers and pools that have rows, a word on stalls, and memory. */
void causes_add_tables(struct sheet *sheet, const struct stats *stats, const struct causes *causes,
                       size_t limit);
/* Adds the keys "waits", "wakers" and "pools". */
void causes_put_json(yajl_gen json, const struct stats *stats, const struct causes *causes);

/* The two cells of a line, which may be 0. */
void causes_add_line(struct table *table, const struct profile *profile, u32 line);
/* "lock", "socket 10.0.0.1:5432", or NULL. The caller frees it. */
char *causes_describe_wait(const struct profile *profile, u32 kind, u32 peer);
NEVER_NULL char *causes_describe_stall(const struct profile *profile, const struct stall *stall);
/* What --stalls prints. */
void report_stalls(struct sheet *sheet, const struct stalls *stalls, const struct view_options *options,
                   size_t limit);
/* Adds the key "stalls". */
void report_stalls_json(yajl_gen json, const struct stalls *stalls, const struct view_options *options);
/* RSS, and the lines that first touched memory. */
void report_memory(struct sheet *sheet, const struct touches *touches, size_t limit);
/* Adds the keys "memory" and "first_touch". */
void report_memory_json(yajl_gen json, const struct touches *touches);
