/* Where suspended tasks and parked greenlets waited: a dataset's `awaited`, by my line and the calls that led
 * to it. */
#pragma once

#include "base/json.h"
#include "report/sections.h"

/* Both need the frames marked, and add nothing if no such time was recorded. */
void report_awaits(struct sheet *sheet, struct dataset *dataset, const struct view_options *view,
                   size_t limit);
void report_awaits_json(yajl_gen json, struct dataset *dataset, const struct view_options *view);
