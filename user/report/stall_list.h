/* What report says of stalls. */
#pragma once

#include "base/json.h"
#include "report/sections.h"
#include "tables/stalls.h"

/* One sentence for the overview, if there are any. */
void report_mention_stalls(struct sheet *sheet, const struct stalls *stalls);
/* What --stalls prints. */
void report_stalls(struct sheet *sheet, const struct reading *reading, const struct stalls *stalls,
                   size_t limit);
/* Adds the key "stalls". */
void report_stalls_json(yajl_gen json, const struct reading *reading, const struct stalls *stalls);
