/* What report says of why threads waited, and of work that pools did for them. */
#pragma once

#include "base/json.h"
#include "report/sections.h"
#include "tables/cores.h"

/* Each adds nothing if it has no rows. The first has the wakers too. */
void report_holders(struct sheet *sheet, const struct reading *reading, size_t limit);
void report_waits(struct sheet *sheet, const struct reading *reading, size_t limit);
void report_pools(struct sheet *sheet, const struct reading *reading, const struct cores *cores,
                  size_t limit);
/* Adds the keys "waits", "wakers" and "pools". */
void report_causes_json(yajl_gen json, const struct reading *reading, const struct cores *cores);
