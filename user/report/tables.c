#include "report/tables.h"

#include "report/awaits.h"
#include "report/causes.h"
#include "report/finding_list.h"
#include "report/hints.h"
#include "report/memory.h"
#include "report/raises.h"
#include "report/requests.h"

const char *const report_table_names[TABLE_COUNT + 2] = {
        "findings", "requests", "exceptions", "mine",      "awaiting", "holders",   "waits",  "pools",
        "memory",   "packages", "tree",       "processes", "threads",  "functions", "native", "all"};

static void add_remainder(struct sheet *sheet, size_t count, size_t limit)
{
	if (count > limit)
		sheet_paragraph(sheet, STYLE_FAINT, mem_format("(%zu more; -n 0 lists all)", count - limit));
}

static void add_owners(struct sheet *sheet, const struct reading *reading, const owner_total_vec *entries,
                       bool as_threads, size_t limit)
{
	sheet_heading(sheet, as_threads ? "Threads" : "Processes");
	section_owners(sheet, reading, entries, as_threads, limit);
	add_remainder(sheet, entries->len, limit);
}

static void add_functions(struct sheet *sheet, const struct stats *stats,
                          const struct report_options *options, bool python, const char *title, size_t limit)
{
	stats_rows rows = {0};

	vec_for(row, stats->reading->view.granularity == BY_LINE ? &stats->lines : &stats->functions)
		if (row->is_python == python && (row->self || options->by_total))
			vec_push(&rows, *row);
	if (options->by_total)
		vec_sort(&rows, stats_by_total);

	size_t count = rows.len;

	rows.len = MIN(count, limit);
	if (count) {
		sheet_heading(sheet, title);
		(python ? section_python : section_native)(sheet, stats, &rows);
		add_remainder(sheet, count, limit);
	}
	vec_free(&rows);
}

static bool add_mine(struct sheet *sheet, const struct stats *stats, const struct mine *mine,
                     const struct report_options *options, const char *title, size_t limit)
{
	bool by_line = stats->reading->view.granularity == BY_LINE;
	mine_rows rows = {0};

	vec_for(row, by_line ? &mine->lines : &mine->functions)
		if (row->value || options->by_total)
			vec_push(&rows, *row);
	if (options->by_total)
		vec_sort(&rows, mine_by_total);

	size_t count = rows.len;

	rows.len = MIN(count, limit);
	vec_for(row, &rows)
		*row = mine_at_hot_line(mine, *row);
	if (count && mine->outside.value)
		vec_push(&rows, mine->outside);
	if (count) {
		sheet_heading(sheet, title);
		section_mine(sheet, stats, &rows, by_line ? NULL : &mine->lines);
		add_remainder(sheet, count, limit);
	}
	vec_free(&rows);
	return count;
}

static bool shows_holder(const struct report_data *data)
{
	return profile_mode(data->stats->reading->profile)->shows_holder;
}

static void init_waiters(struct stats *waiters, const struct stats *holders)
{
	stats_init(waiters, holders->reading,
	           (struct stats_options){.frames = holders->options.frames, .side = BLAME_WAITER});
}

bool report_add_mine(struct sheet *sheet, const struct report_data *data, size_t rows)
{
	if (!shows_holder(data))
		return add_mine(sheet, data->stats, &data->mine, data->options,
		                "My code (with the library, native and kernel code that it calls)", rows);

	SCOPED(stats_free) struct stats waiters;
	SCOPED(mine_free) struct mine mine;
	bool has_held = add_mine(sheet, data->stats, &data->mine, data->options,
	                         "My code that held the GIL, by the waiting it caused", rows);

	init_waiters(&waiters, data->stats);
	mine_init(&mine, &waiters);
	add_mine(sheet, &waiters, &mine, data->options, "My code that waited for the GIL", rows);
	return has_held;
}

void report_add_functions(struct sheet *sheet, const struct report_data *data, bool python, size_t rows)
{
	static const char *const titles[2][2] = {
	        {"Native and kernel functions",
	         "Python functions (self time includes the native and kernel code they call)"},
	        {"Native and kernel functions that held the GIL",
	         "Python functions that held the GIL, by the waiting they caused"},
	};

	add_functions(sheet, data->stats, data->options, python, titles[shows_holder(data)][python], rows);
	if (!python || !shows_holder(data))
		return;

	SCOPED(stats_free) struct stats waiters;

	init_waiters(&waiters, data->stats);
	add_functions(sheet, &waiters, data->options, true, "Python functions that waited for the GIL", rows);
}

static void add_table_of_samples(struct sheet *sheet, const struct report_data *data, enum report_table table,
                                 size_t limit)
{
	const struct reading *reading = data->stats->reading;

	switch (table) {
	case TABLE_MINE:
		if (!report_add_mine(sheet, data, limit - limit / 3)) {
			sheet_new_line(sheet);
			sheet_paragraph(sheet, STYLE_PLAIN, mem_string(SECTION_NOTHING_MINE));
		}
		break;
	case TABLE_PACKAGES:
		sheet_heading(sheet, "Packages");
		section_packages(sheet, data->stats, &data->mine, limit - limit / 2);
		add_remainder(sheet, data->mine.packages.len, limit - limit / 2);
		sheet_paragraph(sheet, STYLE_PLAIN, section_costs(data->stats));
		break;
	case TABLE_TREE:
		if (!shows_holder(data))
			report_call_tree(sheet, reading);
		break;
	case TABLE_PROCESSES:
		add_owners(sheet, reading, &data->owners.processes, false, limit - limit / 2);
		break;
	case TABLE_THREADS:
		add_owners(sheet, reading, &data->owners.threads, true, limit);
		break;
	case TABLE_FUNCTIONS:
		report_add_functions(sheet, data, true, limit);
		break;
	default:
		if (reading->view.frames != FRAMES_PYTHON)
			report_add_functions(sheet, data, false, limit - limit / 3);
		hints_on_names(sheet, data->stats);
	}
}

void report_add_table(struct sheet *sheet, const struct report_data *data, enum report_table table,
                      size_t limit)
{
	const struct reading *reading = data->stats->reading;
	size_t third = limit - limit / 3 * 2;

	switch (table) {
	case TABLE_FINDINGS:
		if (data->options->findings->len)
			sheet_new_line(sheet);
		report_findings(sheet, data->options->findings, data->options->source, SIZE_MAX);
		break;
	case TABLE_REQUESTS:
		report_requests(sheet, reading, limit);
		break;
	case TABLE_EXCEPTIONS:
		report_raises(sheet, reading, third);
		break;
	case TABLE_AWAITING:
		report_awaits(sheet, reading, third);
		break;
	case TABLE_HOLDERS:
		report_holders(sheet, reading, third);
		break;
	case TABLE_WAITS:
		report_waits(sheet, reading, third);
		break;
	case TABLE_POOLS:
		report_pools(sheet, reading, &data->sequence->cores, third);
		break;
	case TABLE_MEMORY:
		report_memory(sheet, reading, &data->sequence->touches, third);
		break;
	default:
		if (reading->count)
			add_table_of_samples(sheet, data, table, limit);
	}
}
