/* With -e exceptions: how many of each class a line of mine has raised, itself or in what it called. */
#pragma once

#include "base/json.h"
#include "reading/reading.h"
#include "report/sheet.h"

void report_raises(struct sheet *sheet, const struct reading *reading, size_t limit);
void report_raises_json(yajl_gen json, const struct reading *reading);
