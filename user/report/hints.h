/* What would give names to the code that has none. */
#pragma once

#include "analysis/stats.h"
#include "report/sheet.h"

void hints_on_names(struct sheet *sheet, const struct stats *stats);
