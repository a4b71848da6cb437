/* The tables of my functions and of packages. */
#include "report/sections.h"

/* A function's lines get rows of their own if several have this much of the whole time, in percent. */
#define HOT_LINE 5
#define MOST_LINES 3
/* Waiting for a CPU has a column of its own from this much of the whole time, in percent. */
#define LEAST_RUNNABLE 1

static bool splits_waiting(const struct stats *stats)
{
	return stats->reading->profile->info.mode == MODE_WALL && !stats->reading->dataset->lacks_states;
}

static bool splits_runnable(const struct stats *stats)
{
	return percent_of(stats->costs[COST_RUNNABLE], stats->whole) >= LEAST_RUNNABLE &&
	       !stats_of_holders(stats->reading, stats->options.side);
}

static void add_time_columns(struct table *table, const struct stats *stats, const char *title)
{
	table_column(table, title, COLUMN_NUMBER);
	if (splits_waiting(stats))
		table_column(table, "CPU", COLUMN_NUMBER);
	if (splits_runnable(stats))
		table_column(table, "NO CPU", COLUMN_NUMBER);
	if (splits_waiting(stats) || splits_runnable(stats))
		table_column(table, "WAIT", COLUMN_NUMBER);
	table_column(table, "TOTAL", COLUMN_EXTRA);
	table_column(table, stats->reading->measure->title, COLUMN_EXTRA);
}

static void add_times(struct table *table, const struct stats *stats, enum style style,
                      const struct mine_row *row)
{
	table_percent(table, style, row->value, stats->whole);
	if (splits_waiting(stats))
		table_percent(table, STYLE_PLAIN, row->value - row->waiting, stats->whole);
	if (splits_runnable(stats))
		table_percent(table, STYLE_PLAIN, row->runnable, stats->whole);
	if (splits_waiting(stats) || splits_runnable(stats))
		table_percent(table, STYLE_PLAIN, row->waiting - (splits_runnable(stats) ? row->runnable : 0),
		              stats->whole);
	table_percent(table, STYLE_PLAIN, row->total, stats->whole);
	table_cell(table, row->value ? STYLE_PLAIN : STYLE_FAINT,
	           row->value ? describe_amount(stats->reading, row->value) : mem_string("-"));
}

static void add_call(struct table *table, const struct profile *profile, u32 call)
{
	table_cell(table, style_of(profile, call), call ? describe_call(profile, call) : mem_string(""));
}

static void add_function(struct table *table, const struct stats *stats, const struct mine_row *row,
                         const mine_rows *lines)
{
	const struct profile *profile = stats->reading->profile;
	const struct mine_row *hot[MOST_LINES];
	size_t count = 0;

	for (size_t i = 0; lines && i < lines->len && count < MOST_LINES; i++)
		if (lines->items[i].function == row->frame &&
		    percent_of(lines->items[i].value, stats->whole) >= HOT_LINE)
			hot[count++] = &lines->items[i];
	add_times(table, stats, STYLE_STRONG, row);
	section_name(table, profile, row->frame);
	section_place(table, profile, count > 1 ? 0 : row->hot_line);
	add_call(table, profile, count > 1 ? 0 : row->call);
	for (size_t i = 0; count > 1 && i < count; i++) {
		add_times(table, stats, STYLE_PLAIN, hot[i]);
		table_cell(table, STYLE_FAINT, mem_string("  of which"));
		section_place(table, profile, hot[i]->frame);
		add_call(table, profile, hot[i]->call);
	}
}

void section_mine(struct sheet *sheet, const struct stats *stats, const mine_rows *rows,
                  const mine_rows *lines)
{
	struct table table = {0};

	add_time_columns(&table, stats, "SHARE");
	table_column(&table, "FUNCTION", COLUMN_NAME);
	table_column(&table,
	             rows->len && rows->items->frame != rows->items->function ? "LINE" : "HOTTEST LINE",
	             COLUMN_PATH);
	table_column(&table, "MOSTLY IN", COLUMN_NAME);
	vec_for(row, rows) {
		if (row->frame) {
			add_function(&table, stats, row, lines);
			continue;
		}
		add_times(&table, stats, STYLE_PLAIN, row);
		table_cell(&table, STYLE_FAINT, mem_string(OUTSIDE_MY_CODE));
		table_cell(&table, STYLE_PLAIN, mem_string(""));
		table_cell(&table, STYLE_PLAIN, mem_string(""));
	}
	table_finish(&table, sheet);
}

void section_packages(struct sheet *sheet, const struct stats *stats, const struct mine *mine, size_t limit)
{
	struct table table = {0};

	add_time_columns(&table, stats, "SELF");
	table_column(&table, "PACKAGE", COLUMN_NAME);
	for (size_t i = 0; i < MIN(limit, mine->packages.len); i++) {
		const struct package_row *row = &mine->packages.items[i];
		const char *name = profile_string(stats->reading->profile, row->name);

		add_times(&table, stats, STYLE_STRONG,
		          &(struct mine_row){.value = row->self,
		                             .waiting = row->waiting,
		                             .runnable = row->runnable,
		                             .total = row->total});
		if (row->origin == ORIGIN_MINE)
			table_cell(&table, STYLE_MINE, mem_string("my code"));
		else
			table_cell(&table, row->origin ? STYLE_PYTHON : STYLE_PLAIN,
			           mem_format("%s%s", name,
			                      row->origin == ORIGIN_STDLIB ? " (standard library)" : ""));
	}
	table_finish(&table, sheet);
}
