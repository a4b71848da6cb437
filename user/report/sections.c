#include "report/sections.h"

#include <ctype.h>

#include "base/text.h"

enum style style_of(const struct profile *profile, u32 frame)
{
	static const enum style styles[FRAME_KIND_COUNT] = {STYLE_PLAIN, STYLE_PYTHON, STYLE_NATIVE,
	                                                    STYLE_KERNEL};

	return origin_is_mine(profile, frame) ? STYLE_MINE : styles[profile->frames.items[frame].kind];
}

/* What the mode can produce is shown even at zero, so that the columns keep their places. */
static bool shows_cost(const struct stats *stats, enum cost cost)
{
	u32 mode = stats->reading->profile->info.mode;

	if (stats->reading->dataset->lacks_states ||
	    (mode == MODE_GIL_WAIT && stats->options.side == BLAME_WAITER))
		return false;
	if (stats->costs[cost])
		return true;
	if (cost == COST_RUNNABLE || cost == COST_SLEEPING)
		return mode == MODE_WALL || mode == MODE_OFF_CPU;
	return cost <= COST_KERNEL && mode != MODE_OFF_CPU;
}

static u64 collecting_garbage(const struct stats *stats)
{
	vec_for(row, &stats->functions)
		if (stats->reading->profile->frames.items[row->frame].marker == MARKER_GC)
			return row->total;
	return 0;
}

char *section_costs(const struct stats *stats)
{
	u32 mode = stats->reading->profile->info.mode;
	const u64 *costs = stats->costs;
	u64 garbage = collecting_garbage(stats);
	char text[256] = "";
	int used = 0;

	if (stats->reading->dataset->lacks_states)
		return mem_string("");
	if (mode == MODE_GIL_WAIT)
		used = snprintf(text, sizeof(text), "The holders' time: ");
	if (mode == MODE_WALL)
		used = snprintf(text, sizeof(text), "Running %.1f%% (",
		                percent_of(costs[COST_INTERPRETER] + costs[COST_NATIVE] + costs[COST_KERNEL],
		                           stats->whole));
	for (int cost = 0, shown = 0; cost < COST_COUNT; cost++)
		if (shows_cost(stats, cost))
			used += snprintf(text + used, sizeof(text) - (size_t)used, "%s%s %.1f%%%s",
			                 shown++ ? ", " : "", cost_name(cost),
			                 percent_of(costs[cost], stats->whole),
			                 mode == MODE_WALL && cost == COST_KERNEL ? ")" : "");
	if (garbage)
		snprintf(text + used, sizeof(text) - (size_t)used, "; garbage collection %.1f%%",
		         percent_of(garbage, stats->whole));
	text[0] = (char)toupper(text[0]);
	return mem_string(text);
}

static void add_time_columns(struct table *table, const struct stats *stats)
{
	table_column(table, "SELF", COLUMN_NUMBER);
	table_column(table, stats->reading->measure->title, COLUMN_EXTRA);
	table_column(table, "TOTAL", COLUMN_NUMBER);
}

static void add_times(struct table *table, const struct stats *stats, const struct stats_row *row)
{
	table_percent(table, STYLE_STRONG, row->self, stats->whole);
	table_cell(table, row->self ? STYLE_PLAIN : STYLE_FAINT,
	           row->self ? describe_amount(stats->reading, row->self) : mem_string("-"));
	table_percent(table, STYLE_PLAIN, row->total, stats->whole);
}

void section_name(struct table *table, const struct profile *profile, u32 frame)
{
	table_cell(table, style_of(profile, frame), describe_function(profile, frame));
}

void section_place(struct table *table, const struct profile *profile, u32 frame)
{
	table_cell(table, origin_is_mine(profile, frame) ? STYLE_PLAIN : STYLE_FAINT,
	           describe_place(profile, frame));
}

void section_line(struct table *table, const struct profile *profile, u32 line)
{
	if (line)
		section_name(table, profile, line);
	else
		table_cell(table, STYLE_FAINT, mem_string(marker_info(MARKER_NO_PYTHON)->text));
	section_place(table, profile, line);
}

void section_python(struct sheet *sheet, const struct stats *stats, const stats_rows *rows)
{
	static const char *const titles[COST_COUNT] = {"INTERP",   "NATIVE",   "KERNEL",
	                                               "RUNNABLE", "SLEEPING", "GIL-WAIT"};
	const struct profile *profile = stats->reading->profile;
	/* In a timed mode the states matter more than the kinds of code, so they are the last to be left out.
	 */
	static const enum cost order[] = {COST_SLEEPING,    COST_GIL_WAIT, COST_RUNNABLE,
	                                  COST_INTERPRETER, COST_NATIVE,   COST_KERNEL};
	struct table table = {0};

	add_time_columns(&table, stats);
	for (size_t i = 0; i < COUNT(order); i++)
		if (shows_cost(stats, order[i]))
			table_column(&table, titles[order[i]], COLUMN_EXTRA);
	table_column(&table, "FUNCTION", COLUMN_NAME);
	table_column(&table,
	             rows->len && rows->items->frame != rows->items->function ? "LINE" : "HOTTEST LINE",
	             COLUMN_PATH);
	vec_for(row, rows) {
		add_times(&table, stats, row);
		for (size_t i = 0; i < COUNT(order); i++)
			if (shows_cost(stats, order[i]))
				table_percent(&table, STYLE_PLAIN, row->costs[order[i]], stats->whole);
		section_name(&table, profile, row->frame);
		section_place(&table, profile, row->hot_line);
	}
	table_finish(&table, sheet);
}

void section_native(struct sheet *sheet, const struct stats *stats, const stats_rows *rows)
{
	const struct profile *profile = stats->reading->profile;
	struct table table = {0};

	add_time_columns(&table, stats);
	table_column(&table, "FUNCTION", COLUMN_NAME);
	table_column(&table, "WHERE", COLUMN_PATH);
	table_column(&table, "MOSTLY FOR", COLUMN_NAME);
	vec_for(row, rows) {
		add_times(&table, stats, row);
		section_name(&table, profile, row->frame);
		section_place(&table, profile, row->hot_line);
		section_name(&table, profile, row->owner);
	}
	table_finish(&table, sheet);
}

void section_callers(struct sheet *sheet, const struct stats *stats, const stats_rows *rows, u64 total)
{
	const struct profile *profile = stats->reading->profile;
	struct table table = {0};

	table_column(&table, "SHARE", COLUMN_NUMBER);
	table_column(&table, "OF ALL", COLUMN_EXTRA);
	table_column(&table, "CALLER", COLUMN_NAME);
	table_column(&table, "AT", COLUMN_PATH);
	vec_for(row, rows) {
		table_percent(&table, STYLE_STRONG, row->total, total);
		table_percent(&table, STYLE_PLAIN, row->total, stats->whole);
		section_name(&table, profile, row->frame);
		section_place(&table, profile, row->frame);
	}
	table_finish(&table, sheet);
}

void section_owners(struct sheet *sheet, const struct reading *reading, const owner_total_vec *entries,
                    bool as_threads, size_t limit)
{
	const struct profile *profile = reading->profile;
	bool running = describe_knows_gil(reading);
	bool containers = false;
	struct table table = {0};

	vec_for(entry, entries)
		containers |= owner_process(profile, entry)->container != 0;
	table_column(&table, "SHARE", COLUMN_NUMBER);
	table_column(&table, reading->measure->title, COLUMN_EXTRA);
	if (running) {
		table_column(&table, "CPU", COLUMN_NUMBER);
		table_column(&table, "GIL", COLUMN_NUMBER);
	}
	table_column(&table, "PID", COLUMN_NUMBER);
	table_column(&table, as_threads ? "TID" : "PYTHON", COLUMN_EXTRA);
	if (containers)
		table_column(&table, "CONTAINER", COLUMN_EXTRA);
	table_column(&table, as_threads ? "THREAD" : "PROCESS", COLUMN_NAME);
	for (size_t i = 0; i < MIN(limit, entries->len); i++) {
		const struct owner_total *entry = &entries->items[i];
		const struct profile_process *process = owner_process(profile, entry);

		table_percent(&table, STYLE_STRONG, entry->value, reading->whole);
		table_cell(&table, STYLE_PLAIN, describe_amount(reading, entry->value));
		if (running) {
			table_percent(&table, STYLE_PLAIN, entry->running, dataset_covered(reading->dataset));
			table_percent(&table, STYLE_PLAIN, MIN(entry->gil, dataset_covered(reading->dataset)),
			              dataset_covered(reading->dataset));
		}
		table_cell(&table, STYLE_PLAIN, mem_format("%u", process->pid));
		table_cell(&table, STYLE_PLAIN,
		           as_threads ? mem_format("%u", profile->threads.items[entry->thread].tid)
		                      : mem_string(profile_string(profile, process->python)));
		if (containers)
			table_cell(&table, STYLE_PLAIN, describe_container(profile, process));

		char *name = as_threads ? mem_string(profile_thread_name(profile, entry->thread))
		                        : owner_process_name(profile, entry);

		text_append(&name, "%s", as_threads ? "" : owner_role_suffix(entry));
		table_cell(&table, STYLE_PLAIN, name);
	}
	table_finish(&table, sheet);
}
