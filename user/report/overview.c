#include "report/awaits.h"
#include "report/finding_list.h"
#include "report/memory.h"
#include "report/raises.h"
#include "report/requests.h"
#include "report/stall_list.h"
#include "report/tables.h"

#define FEW_SAMPLES 100
#define SCREEN_LINES 30
#define SCREEN_ROWS 8
/* A function with this part of the whole keeps its row, whatever comes after it. */
#define MAJOR_PARTS 5

/* A fault may fill one small page, a huge one, or none, so faults and bytes rank functions differently. */
static const char *other_measure(const struct reading *reading)
{
	const char *shown = reading->dataset->lens.shown.name;

	if (strcmp(shown, STREAM_TOUCHES) == 0)
		return "Shares are of bytes; --event page-faults counts faults, those that took no memory "
		       "too.";
	vec_for(stream, &reading->profile->streams)
		if (strcmp(stream->name, STREAM_TOUCHES) == 0 && text_starts_with(shown, "page-faults"))
			return "Shares are of faults, and one may fill a huge page; --event " STREAM_TOUCHES
			       " counts bytes.";
	return "";
}

static void add_summary(struct sheet *sheet, const struct report_data *data)
{
	const struct reading *reading = data->stats->reading;

	sheet_paragraph(sheet, STYLE_STRONG, describe_subject(reading, &data->owners));
	sheet_paragraph(sheet, STYLE_PLAIN, describe_recording(reading));
	if (reading->count)
		sheet_paragraph(sheet, STYLE_PLAIN, describe_load(reading, &data->owners));
	sheet_paragraph(sheet, STYLE_FAINT, mem_string(other_measure(reading)));
	sheet_paragraph(sheet, STYLE_PLAIN, describe_left_out(reading));
}

static void add_warnings(struct sheet *sheet, const struct reading *reading)
{
	SCOPED(text_vec_free) text_vec warnings = {0};

	describe_warnings(reading, &warnings);
	if (reading->count && reading->count < FEW_SAMPLES && !reading->measure->is_weight)
		vec_push(&warnings,
		         mem_string(
		                 "So few samples give rough shares; record for longer, or with a higher -F"));
	vec_for(warning, &warnings)
		sheet_paragraph(sheet, STYLE_WARNING, mem_string(*warning));
}

static const char *why_empty(const struct reading *reading)
{
	if (reading->dataset->lens.awaiting == AWAITING_ONLY && !reading->dataset->filtered_out)
		return "No task or greenlet was seen to wait. Record with --async --mode wall.";
	if (reading->awaited.len)
		return "The threads themselves were idle; --show-idle shows them.";
	if (reading->idle.weight)
		return "Every thread was waiting for work. Record under load, or add --show-idle.";
	if (request_filter_is_set(&reading->dataset->filter.requests))
		return "No request passes the filters. Without them, 'pyebpf report' lists the "
		       "endpoints and the values.";
	if (reading->dataset->filtered_out || reading->out_of_focus)
		return "No sample passes the filters.";
	if (reading->measure->is_event)
		return "The target had no such event.";
	if (profile_mode(reading->profile)->shows_holder)
		return "No thread waited for the GIL.";
	if (reading->profile->info.mode == MODE_CPU)
		return "The target used no CPU time. To see what it waits for, record with --mode wall.";
	return "No thread was seen to wait.";
}

static void add_verdict(struct sheet *sheet, const struct report_data *data, size_t limit)
{
	const struct reading *reading = data->stats->reading;
	const struct report_options *options = data->options;

	if (options->findings->len)
		report_findings(sheet, options->findings, options->source, limit);
	else if (findings_see_all(reading))
		sheet_paragraph(sheet, STYLE_STRONG,
		                mem_string("Nothing was found wrong: no limit, queue, contention, slow peer, "
		                           "waste or growth."));
	if (sheet->lines.len)
		sheet_new_line(sheet);
}

static size_t count_major(const struct report_data *data)
{
	size_t count = 0;

	vec_for(row, &data->mine.functions)
		count += row->value >= data->stats->whole / MAJOR_PARTS;
	return MIN(count, MAJOR_PARTS);
}

static void add_my_time(struct sheet *sheet, const struct report_data *data, size_t rows)
{
	if (!data->stats->reading->count || report_add_mine(sheet, data, rows))
		return;

	size_t before = sheet->lines.len;

	report_add_functions(sheet, data, true, rows);
	if (sheet->lines.len == before)
		report_add_functions(sheet, data, false, rows);
	sheet_paragraph(sheet, STYLE_PLAIN, mem_string(SECTION_NOTHING_MINE));
}

/* Those that this capture has rows for. */
static void add_other_tables(struct sheet *sheet, const struct report_data *data)
{
	char *text = data->options->is_for_why
	                     ? mem_format("More: pyebpf report%s --table", data->options->source)
	                     : mem_string("More: --annotate NAME, --callers NAME, or --table");

	for (enum report_table table = TABLE_REQUESTS; table < TABLE_COUNT; table++) {
		SCOPED(sheet_free) struct sheet trial = {0};
		bool is_certain = table >= TABLE_PACKAGES && data->stats->reading->count;

		if (!is_certain && table != TABLE_MINE)
			report_add_table(&trial, data, table, 1);
		if (is_certain || trial.lines.len)
			text_append(&text, "%s%s", text_ends_with(text, "--table") ? " " : ",",
			            report_table_names[table]);
	}
	if (text_ends_with(text, "--table"))
		*text = '\0';
	sheet_paragraph(sheet, STYLE_FAINT, text);
}

static void add_screen(struct sheet *sheet, const struct report_data *data, size_t rows)
{
	const struct reading *reading = data->stats->reading;
	/* The larger of the two top rows comes first. */
	u64 longest_await = report_longest_await(reading);
	bool awaits_lead =
	        longest_await > (data->mine.functions.len ? data->mine.functions.items->value : 0) ||
	        !reading->count;
	size_t half = rows - rows / 2;

	add_verdict(sheet, data, MIN(rows + 1, FINDINGS_SHOWN));
	add_summary(sheet, data);
	if (!data->options->is_for_why)
		add_warnings(sheet, reading);
	report_requests_briefly(sheet, reading, half);
	report_raises(sheet, reading, half);
	if (awaits_lead)
		report_awaits(sheet, reading, half);
	add_my_time(sheet, data, data->options->limit ? rows : MAX(rows, count_major(data)));
	if (data->sequence->touches.rows.len)
		report_memory(sheet, reading, &data->sequence->touches, half);
	if (!reading->count)
		sheet_heading(sheet, why_empty(reading));
	sheet_new_line(sheet);
	if (reading->count)
		sheet_paragraph(sheet, STYLE_PLAIN, section_costs(data->stats));
	if (!data->sequence->touches.rows.len)
		report_mention_memory(sheet, reading);
	report_mention_stalls(sheet, &data->sequence->stalls);
}

/* Rows are given up until it fits, and if one is too many, so is its end. */
static void add_fitting_screen(struct sheet *sheet, const struct report_data *data)
{
	size_t rows = data->options->limit ? data->options->limit : SCREEN_ROWS;
	SCOPED(sheet_free) struct sheet footer = {.width = sheet->width};

	add_other_tables(&footer, data);

	size_t room =
	        data->options->limit ? SIZE_MAX : SCREEN_LINES - MIN(footer.lines.len, SCREEN_LINES / 2);

	add_screen(sheet, data, rows);
	while (sheet->lines.len > room && rows > 1) {
		sheet_cut(sheet, 0);
		add_screen(sheet, data, --rows);
	}
	sheet_cut(sheet, room);
	vec_append(&sheet->lines, footer.lines.items, footer.lines.len);
	footer.lines.len = 0;
}

static void add_tables(struct sheet *sheet, const struct report_data *data)
{
	const struct report_options *options = data->options;
	const struct reading *reading = data->stats->reading;
	size_t before = sheet->lines.len;

	for (enum report_table table = 0; table < TABLE_COUNT; table++)
		if (options->tables >> table & 1)
			report_add_table(sheet, data, table, options->limit ? options->limit : USUAL_ROWS);
	if (!options->has_only_tables)
		return;
	if (options->tables >> TABLE_WAITS & 1)
		report_mention_stalls(sheet, &data->sequence->stalls);
	if (!reading->count)
		sheet_heading(sheet, why_empty(reading));
	else if (sheet->lines.len == before)
		sheet_heading(sheet, "The capture has no rows for that; without --table, the last line lists "
		                     "what it has.");
}

void report_overview(struct sheet *sheet, const struct stats *stats, const struct sequence *sequence,
                     const struct report_options *options)
{
	struct report_data data = {stats, sequence, .options = options};

	owner_totals_init(&data.owners, stats->reading);
	mine_init(&data.mine, stats);
	if (options->has_only_tables) {
		add_summary(sheet, &data);
		add_warnings(sheet, stats->reading);
	} else {
		add_fitting_screen(sheet, &data);
	}
	add_tables(sheet, &data);
	mine_free(&data.mine);
	owner_totals_free(&data.owners);
}
