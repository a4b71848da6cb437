/* Where suspended tasks and parked greenlets waited: a dataset's `awaited`, by my line and the calls that led
 * to it. */
#pragma once

#include "base/json.h"
#include "report/sections.h"

/* The time of the largest row that is in my code, or 0. */
u64 report_longest_await(const struct reading *reading);
/* Both add nothing if no such time was recorded. */
void report_awaits(struct sheet *sheet, const struct reading *reading, size_t limit);
void report_awaits_json(yajl_gen json, const struct reading *reading);
