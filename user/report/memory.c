#include "report/memory.h"

#include <inttypes.h>

#include "base/text.h"
#include "report/json_frame.h"

static const struct profile_process *process_of(const struct profile *profile,
                                                const struct level_series *series)
{
	return &profile->processes.items[profile->threads.items[series->thread].process];
}

static char *level_text(struct level_point point)
{
	return point.time ? bytes_text(point.bytes) : mem_string("unknown");
}

static const struct {
	const char *title, *start_key, *end_key;
} sides[SIDE_GAUGE_COUNT] = {
        [GAUGE_FILES] = {"mapped files", "start_files_bytes", "end_files_bytes"},
        [GAUGE_DESCRIPTORS] = {"descriptors", "start_descriptors", "end_descriptors"},
        [GAUGE_THREADS] = {"threads", "start_threads", "end_threads"},
};

/* Those that have more than doubled, and by more than any program's start-up adds. */
static void append_rises(char **text, const struct level_series *series)
{
	for (size_t i = 0; i < SIDE_GAUGE_COUNT; i++) {
		u64 from = series->side_starts[i].bytes;
		u64 to = series->side_ends[i].bytes;

		if (to < 2 * from + (i == GAUGE_FILES ? 64U << 20 : 16))
			continue;

		SCOPED(mem_release)
		char *first = i == GAUGE_FILES ? bytes_text(from) : mem_format("%" PRIu64, from);
		SCOPED(mem_release)
		char *last = i == GAUGE_FILES ? bytes_text(to) : mem_format("%" PRIu64, to);

		text_append(text, "; %s rose from %s to %s", sides[i].title, first, last);
	}
}

static bool has_one_series(const struct reading *reading)
{
	return reading->dataset->levels.series.len == 1 && !reading_has_several_processes(reading);
}

void report_mention_memory(struct sheet *sheet, const struct reading *reading)
{
	const struct level_series *only = reading->dataset->levels.series.items;

	if (!has_one_series(reading))
		return;

	SCOPED(mem_release) char *start = level_text(only->start);
	SCOPED(mem_release) char *peak = level_text(only->peak);
	SCOPED(mem_release) char *end = level_text(only->end);
	char *text = mem_format("Memory (RSS): start %s, peak %s after %.1f s, end %s", start, peak,
	                        (double)(only->peak.time - dataset_start(reading->dataset)) / NS_PER_S, end);

	append_rises(&text, only);
	sheet_paragraph(sheet, STYLE_PLAIN, text);
}

static void add_levels(struct sheet *sheet, const struct reading *reading, size_t limit)
{
	const struct levels *levels = &reading->dataset->levels;
	struct table table = {0};

	if (has_one_series(reading)) {
		sheet_new_line(sheet);
		report_mention_memory(sheet, reading);
		return;
	}
	if (!levels->series.len)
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
		table_cell(&table, STYLE_PLAIN, mem_format("%u", process_of(reading->profile, series)->pid));
		table_cell(&table, STYLE_PLAIN,
		           owner_process_name(reading->profile,
		                              &(struct owner_total){.thread = series->thread}));
	}
	table_finish(&table, sheet);
	if (levels->series.len > limit)
		sheet_paragraph(sheet, STYLE_FAINT,
		                mem_format("(%zu more; -n 0 lists all)", levels->series.len - limit));
}

void report_memory(struct sheet *sheet, const struct reading *reading, const struct touches *touches,
                   size_t limit)
{
	const struct profile *profile = reading->profile;
	struct table table = {0};
	bool is_given_back = false;
	u64 held = 0;

	vec_for(series, &reading->dataset->levels.series)
		held += series->peak.bytes;
	add_levels(sheet, reading, limit);
	if (!touches->rows.len)
		return;
	sheet_heading(sheet, "Lines that first touched memory (they need not be what keeps it)");
	table_column(&table, "CLIMB TO PEAK", COLUMN_NUMBER);
	table_column(&table, "IN ALL", COLUMN_NUMBER);
	table_column(&table, "FUNCTION", COLUMN_NAME);
	table_column(&table, "LINE", COLUMN_PATH);
	for (size_t i = 0; i < MIN(limit, touches->rows.len); i++) {
		const struct touch_row *row = &touches->rows.items[i];

		table_cell(&table, STYLE_STRONG, row->in_climb ? bytes_text(row->in_climb) : mem_string("-"));
		table_cell(&table, STYLE_PLAIN, bytes_text(row->bytes));
		section_line(&table, profile, row->line);
		is_given_back |= held && row->bytes > held;
	}
	table_finish(&table, sheet);
	sheet_paragraph(
	        sheet, is_given_back ? STYLE_WARNING : STYLE_FAINT,
	        mem_format("%s'pyebpf heap' says what holds memory.",
	                   is_given_back
	                           ? "A line has touched more than was ever held, so it gives memory back. "
	                           : ""));
}

void report_memory_json(yajl_gen json, const struct reading *reading, const struct touches *touches)
{
	const struct profile *profile = reading->profile;

	json_put_array(json, "memory");
	vec_for(series, &reading->dataset->levels.series) {
		yajl_gen_map_open(json);
		json_put_int(json, "pid", process_of(profile, series)->pid);
		json_put_string(json, "name", profile_string(profile, process_of(profile, series)->name));
		json_put_if(json, "start_bytes", series->start.time, series->start.bytes);
		json_put_if(json, "peak_bytes", series->peak.time, series->peak.bytes);
		json_put_if(json, "end_bytes", series->end.time, series->end.bytes);
		json_put_int(json, "peak_ns", (s64)series->peak.time);
		for (size_t i = 0; i < SIDE_GAUGE_COUNT; i++) {
			json_put_if(json, sides[i].start_key, series->side_starts[i].time,
			            series->side_starts[i].bytes);
			json_put_if(json, sides[i].end_key, series->side_ends[i].time,
			            series->side_ends[i].bytes);
		}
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
