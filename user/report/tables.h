/* The tables of `report`, each with its heading. */
#pragma once

#include "report/report.h"

#define USUAL_ROWS 15

/* What they are made from. */
struct report_data {
	const struct stats *stats;
	const struct sequence *sequence;
	const struct report_options *options;
	struct owner_totals owners;
	struct mine mine;
};

/* Adds nothing if the table has no rows. Those that matter less take a part of `limit`. */
void report_add_table(struct sheet *sheet, const struct report_data *data, enum report_table table,
                      size_t limit);
/* Two of them with just so many rows. The first returns whether any time is charged to my code. */
bool report_add_mine(struct sheet *sheet, const struct report_data *data, size_t rows);
void report_add_functions(struct sheet *sheet, const struct report_data *data, bool python, size_t rows);
