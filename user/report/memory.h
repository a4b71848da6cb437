/* What report says of memory: RSS, and the lines that first touched it. */
#pragma once

#include "base/json.h"
#include "report/sections.h"
#include "tables/touches.h"

/* One sentence, if there is just one process. */
void report_mention_memory(struct sheet *sheet, const struct reading *reading);
void report_memory(struct sheet *sheet, const struct reading *reading, const struct touches *touches,
                   size_t limit);
/* Adds the keys "memory" and "first_touch". */
void report_memory_json(yajl_gen json, const struct reading *reading, const struct touches *touches);
