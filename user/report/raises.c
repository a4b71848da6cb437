#include "report/raises.h"

#include <inttypes.h>

#include "reading/marks.h"
#include "report/json_frame.h"
#include "report/sections.h"

struct raise_row {
	u32 line;
	u32 class;
	u64 count;
};

typedef VEC(struct raise_row) raise_rows;

static int most_first(const void *a, const void *b)
{
	const struct raise_row *left = a;
	const struct raise_row *right = b;

	return left->count != right->count ? COMPARE(right->count, left->count)
	       : left->line != right->line ? COMPARE(left->line, right->line)
	                                   : COMPARE(left->class, right->class);
}

static void list_rows(const struct reading *reading, raise_rows *rows)
{
	struct profile *profile = reading->profile;
	SCOPED(hashmap_free) struct hashmap sums = HASHMAP(u32[2], struct raise_row);

	vec_for(total, &reading->totals) {
		u32 class = profile_label(profile, total->labels, LABEL_EXCEPTION);
		u32 line = class ? view_line(profile, marks_charged_frame(profile, total->stack)) : 0;
		struct raise_row *row = class ? hashmap_put(&sums, (u32[]){line, class}) : NULL;

		if (row)
			*row = (struct raise_row){line, class, row->count + total->weight};
	}
	hashmap_for(struct raise_row, row, &sums)
		vec_push(rows, *row);
	vec_sort(rows, most_first);
}

void report_raises(struct sheet *sheet, const struct reading *reading, size_t limit)
{
	double seconds = (double)MAX(dataset_covered(reading->dataset), 1) / NS_PER_S;
	struct table table = {0};
	raise_rows rows = {0};

	list_rows(reading, &rows);
	if (!rows.len)
		return;
	sheet_heading(sheet, "Exceptions, caught or not");
	table_column(&table, "RAISED", COLUMN_NUMBER);
	table_column(&table, "A SECOND", COLUMN_NUMBER);
	table_column(&table, "CLASS", COLUMN_NAME);
	table_column(&table, "FUNCTION", COLUMN_NAME);
	table_column(&table, "LINE", COLUMN_PATH);
	for (size_t i = 0; i < MIN(limit, rows.len); i++) {
		const struct raise_row *row = &rows.items[i];

		table_cell(&table, STYLE_STRONG, mem_format("%" PRIu64, row->count));
		table_cell(&table, STYLE_PLAIN, mem_format("%.1f", (double)row->count / seconds));
		table_cell(&table, STYLE_PLAIN, mem_string(profile_string(reading->profile, row->class)));
		section_line(&table, reading->profile, row->line);
	}
	table_finish(&table, sheet);
	if (rows.len > limit)
		sheet_paragraph(sheet, STYLE_FAINT,
		                mem_format("(%zu more; -n 0 lists all)", rows.len - limit));
	vec_free(&rows);
}

void report_raises_json(yajl_gen json, const struct reading *reading)
{
	raise_rows rows = {0};

	list_rows(reading, &rows);
	json_put_array(json, "exceptions");
	vec_for(row, &rows) {
		yajl_gen_map_open(json);
		report_put_frame(json, reading->profile, row->line);
		json_put_string(json, "class", profile_string(reading->profile, row->class));
		json_put_int(json, "count", (s64)row->count);
		yajl_gen_map_close(json);
	}
	yajl_gen_array_close(json);
	vec_free(&rows);
}
