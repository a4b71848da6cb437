/* What would give names to the code that has none. */
#pragma once

#include "report/sheet.h"
#include "tables/stats.h"

void hints_on_names(struct sheet *sheet, const struct stats *stats);
