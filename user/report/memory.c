/* What report says of memory. */
#include "report/causes.h"
#include "report/report.h"

static const struct profile_process *process_of(const struct profile *profile,
                                                const struct level_series *series)
{
	return &profile->processes.items[profile->threads.items[series->thread].process];
}

static char *level_text(struct level_point point)
{
	return point.time ? describe_bytes(point.bytes) : mem_string("unknown");
}

static void add_levels(struct sheet *sheet, const struct dataset *dataset, size_t limit)
{
	const struct levels *levels = &dataset->levels;
	struct table table = {0};

	if (levels->series.len == 1) {
		const struct level_series *only = levels->series.items;
		SCOPED(mem_release) char *start = level_text(only->start);
		SCOPED(mem_release) char *peak = level_text(only->peak);
		SCOPED(mem_release) char *end = level_text(only->end);

		sheet_new_line(sheet);
		sheet_paragraph(
		        sheet, STYLE_PLAIN,
		        mem_format("Memory (RSS): start %s, peak %s after %.1f s, end %s", start, peak,
		                   (double)(only->peak.time - dataset_start(dataset)) / NS_PER_S, end));
	}
	if (levels->series.len < 2)
		return;
	sheet_heading(sheet, "Memory (RSS)");
	table_column(&table, "START", COLUMN_NUMBER);
	table_column(&table, "PEAK", COLUMN_NUMBER);
	table_column(&table, "END", COLUMN_NUMBER);
	table_column(&table, "PID", COLUMN_NUMBER);
	table_column(&table, "PROCESS", COLUMN_NAME);
	for (size_t i = 0; i < MIN(limit, levels->series.len); i++) {
		const struct level_series *series = &levels->series.items[i];

		table_cell(&table, STYLE_PLAIN, level_text(series->start));
		table_cell(&table, STYLE_STRONG, level_text(series->peak));
		table_cell(&table, STYLE_PLAIN, level_text(series->end));
		table_cell(&table, STYLE_PLAIN, mem_format("%u", process_of(&dataset->profile, series)->pid));
		table_cell(&table, STYLE_PLAIN,
		           owner_process_name(&dataset->profile,
		                              &(struct owner_total){.thread = series->thread}));
	}
	table_finish(&table, sheet);
	if (levels->series.len > limit)
		sheet_paragraph(sheet, STYLE_FAINT,
		                mem_format("(%zu more; -n 0 lists all)", levels->series.len - limit));
}

void report_memory(struct sheet *sheet, const struct touches *touches, size_t limit)
{
	const struct profile *profile = &touches->dataset->profile;
	struct table table = {0};

	add_levels(sheet, touches->dataset, limit);
	if (!touches->rows.len)
		return;
	sheet_heading(sheet, "Lines that first touched memory (they need not be what keeps it)");
	table_column(&table, "CLIMB TO PEAK", COLUMN_NUMBER);
	table_column(&table, "IN ALL", COLUMN_NUMBER);
	table_column(&table, "FUNCTION", COLUMN_NAME);
	table_column(&table, "LINE", COLUMN_PATH);
	for (size_t i = 0; i < MIN(limit, touches->rows.len); i++) {
		const struct touch_row *row = &touches->rows.items[i];

		table_cell(&table, STYLE_STRONG,
		           row->in_climb ? describe_bytes(row->in_climb) : mem_string("-"));
		table_cell(&table, STYLE_PLAIN, describe_bytes(row->bytes));
		causes_add_line(&table, profile, row->line);
	}
	table_finish(&table, sheet);
}

static void put_level(yajl_gen json, const char *key, struct level_point point)
{
	if (point.time)
		json_put_int(json, key, (s64)point.bytes);
	else
		json_put_string(json, key, NULL);
}

void report_memory_json(yajl_gen json, const struct touches *touches)
{
	const struct profile *profile = &touches->dataset->profile;

	json_put_array(json, "memory");
	vec_for(series, &touches->dataset->levels.series) {
		yajl_gen_map_open(json);
		json_put_int(json, "pid", process_of(profile, series)->pid);
		json_put_string(json, "name", profile_string(profile, process_of(profile, series)->name));
		put_level(json, "start_bytes", series->start);
		put_level(json, "peak_bytes", series->peak);
		put_level(json, "end_bytes", series->end);
		json_put_int(json, "peak_ns", (s64)series->peak.time);
		yajl_gen_map_close(json);
	}
	yajl_gen_array_close(json);
	json_put_array(json, "first_touch");
	vec_for(row, &touches->rows) {
		yajl_gen_map_open(json);
		report_put_frame(json, profile, row->line);
		json_put_int(json, "bytes", (s64)row->bytes);
		json_put_int(json, "climb_bytes", (s64)row->in_climb);
		yajl_gen_map_close(json);
	}
	yajl_gen_array_close(json);
}
