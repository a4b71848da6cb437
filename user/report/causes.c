#include "report/causes.h"

#include <inttypes.h>

#include "report/json_frame.h"
#include "tables/waits.h"

/* Rows with less of the whole time, in percent, are left to --json. */
#define LEAST_SHARE 0.5

void report_waits(struct sheet *sheet, const struct reading *reading, size_t limit)
{
	const struct profile *profile = reading->profile;
	SCOPED(waits_free) struct waits waits;
	struct table table = {0};

	waits_init(&waits, reading);

	__auto_type rows = waits.rows;

	while (rows.len &&
	       (rows.len > limit || percent_of(vec_last(&rows).time, reading->whole) < LEAST_SHARE))
		rows.len--;
	if (rows.len) {
		sheet_heading(sheet, "Waits");
		table_column(&table, "SHARE", COLUMN_NUMBER);
		table_column(&table, "TIME", COLUMN_NUMBER);
		table_column(&table, "WAITS", COLUMN_NUMBER);
		table_column(&table, "EACH", COLUMN_EXTRA);
		table_column(&table, "FOR", COLUMN_SOURCE);
		table_column(&table, "FUNCTION", COLUMN_NAME);
		table_column(&table, "LINE", COLUMN_PATH);
		vec_for(row, &rows) {
			char *wait = waits_describe(profile, row->key.kind, row->key.peer);

			table_percent(&table, STYLE_STRONG, row->time, reading->whole);
			table_cell(&table, STYLE_PLAIN, time_text(row->time));
			table_cell(&table, STYLE_PLAIN, mem_format("%" PRIu64, row->count));
			table_cell(&table, STYLE_PLAIN,
			           row->count ? time_text(row->time / row->count) : mem_string("-"));
			table_cell(&table, STYLE_PLAIN, wait ? wait : mem_string("unknown"));
			section_line(&table, profile, row->key.line);
		}
		table_finish(&table, sheet);
	}
}

static void add_others(struct sheet *sheet, const struct reading *reading, waker_rows rows, bool are_holders,
                       size_t limit)
{
	const struct profile *profile = reading->profile;
	struct table table = {0};

	rows.len = MIN(rows.len, limit);
	if (!rows.items || !rows.len)
		return;
	while (rows.len > 1 && percent_of(vec_last(&rows).time, reading->whole) < LEAST_SHARE)
		rows.len--;
	sheet_heading(sheet,
	              are_holders
	                      ? "Held a lock, a semaphore or a pool's item, by the waiting that each caused"
	                      : "Woken by, by the waiting that each ended");
	table_column(&table, "SHARE", COLUMN_NUMBER);
	table_column(&table, "TIME", COLUMN_NUMBER);
	table_column(&table, "WAITS", COLUMN_EXTRA);
	table_column(&table, "FUNCTION", COLUMN_NAME);
	table_column(&table, "LINE", COLUMN_PATH);
	if (are_holders)
		table_column(&table, "WHICH WAITED FOR", COLUMN_SOURCE);
	table_column(&table, "MOSTLY FOR", COLUMN_NAME);
	vec_for(row, &rows) {
		char *wait = are_holders ? waits_describe_labels(profile, row->labels) : NULL;

		table_percent(&table, STYLE_STRONG, row->time, reading->whole);
		table_cell(&table, STYLE_PLAIN, time_text(row->time));
		table_cell(&table, STYLE_PLAIN, mem_format("%" PRIu64, row->count));
		section_line(&table, profile, row->line);
		if (are_holders)
			table_cell(&table, STYLE_PLAIN, wait ? wait : mem_string(""));
		section_name(&table, profile, row->waiter);
	}
	table_finish(&table, sheet);
}

/* The thread that hands a lock on is often innocent, so with a holder for most waiting, wakers would mislead.
 */
static bool holders_say_all(const struct waits *waits)
{
	u64 held = 0;
	u64 woken = 0;

	vec_for(row, &waits->holders)
		held += row->time;
	vec_for(row, &waits->wakers)
		woken += row->time;
	return 2 * held > woken;
}

static double cores_of(const struct cores_row *row)
{
	return (double)row->time / (double)MAX(row->elapsed, 1);
}

void report_pools(struct sheet *sheet, const struct reading *reading, const struct cores *cores, size_t limit)
{
	static const char *const of_processes[] = {"WORKERS", "PICKLING", "START-UP", "ONE ALONE"};
	struct table table = {0};
	bool has_processes = false;

	vec_for(row, &cores->rows)
		has_processes |= row->workers;
	vec_for(row, &cores->rows) {
		if (percent_of(row->in_pools, reading->weight) < LEAST_SHARE || !limit)
			continue;
		if (!table.columns.len) {
			sheet_heading(sheet, "Lines that pools worked for (inferred; --pools own "
			                     "keeps them apart)");
			table_column(&table, "CORES", COLUMN_NUMBER);
			table_column(&table, "CPU TIME", COLUMN_NUMBER);
			table_column(&table, "IN POOLS", COLUMN_NUMBER);
			for (size_t i = 0; has_processes && i < COUNT(of_processes); i++)
				table_column(&table, of_processes[i], COLUMN_NUMBER);
			table_column(&table, "FUNCTION", COLUMN_NAME);
			table_column(&table, "LINE", COLUMN_PATH);
		}
		table_cell(&table, STYLE_STRONG, mem_format("%.1f", cores_of(row)));
		table_cell(&table, STYLE_PLAIN, time_text(row->time));
		table_percent(&table, STYLE_PLAIN, row->in_pools, row->time);
		if (has_processes) {
			table_cell(&table, STYLE_PLAIN,
			           row->workers ? mem_format("%u", row->workers) : mem_string("-"));
			table_percent(&table, STYLE_PLAIN, row->pickling, row->time);
			table_percent(&table, STYLE_PLAIN, row->starting, row->time);
			table_cell(&table, STYLE_PLAIN, row->alone ? time_text(row->alone) : mem_string("-"));
		}
		section_line(&table, reading->profile, row->line);
		limit--;
	}
	if (table.columns.len)
		table_finish(&table, sheet);
}

void report_holders(struct sheet *sheet, const struct reading *reading, size_t limit)
{
	SCOPED(waits_free) struct waits waits;

	waits_init(&waits, reading);
	add_others(sheet, reading, waits.holders, true, limit);
	if (!holders_say_all(&waits))
		add_others(sheet, reading, waits.wakers, false, limit);
}

static void put_others(yajl_gen json, const struct profile *profile, const waker_rows *rows, bool are_holders)
{
	json_put_array(json, are_holders ? "holders" : "wakers");
	vec_for(row, rows) {
		yajl_gen_map_open(json);
		report_put_frame(json, profile, row->line);
		json_put_int(json, "count", (s64)row->count);
		json_put_int(json, "time_ns", (s64)row->time);
		if (are_holders) {
			json_put_known(
			        json, "wait",
			        profile_string(profile, profile_label(profile, row->labels, LABEL_WAIT)));
			json_put_known(
			        json, "peer",
			        profile_string(profile, profile_label(profile, row->labels, LABEL_PEER)));
		}
		yajl_gen_map_close(json);
	}
	yajl_gen_array_close(json);
}

void report_causes_json(yajl_gen json, const struct reading *reading, const struct cores *cores)
{
	const struct profile *profile = reading->profile;
	SCOPED(waits_free) struct waits waits;

	waits_init(&waits, reading);
	json_put_array(json, "waits");
	vec_for(row, &waits.rows) {
		yajl_gen_map_open(json);
		report_put_frame(json, profile, row->key.line);
		json_put_known(json, "wait", profile_string(profile, row->key.kind));
		json_put_known(json, "peer", profile_string(profile, row->key.peer));
		json_put_int(json, "count", (s64)row->count);
		json_put_int(json, "time_ns", (s64)row->time);
		yajl_gen_map_close(json);
	}
	yajl_gen_array_close(json);
	put_others(json, profile, &waits.wakers, false);
	put_others(json, profile, &waits.holders, true);
	json_put_array(json, "pools");
	vec_for(row, &cores->rows) {
		yajl_gen_map_open(json);
		report_put_frame(json, profile, row->line);
		json_put_real(json, "cores", cores_of(row), 2);
		json_put_int(json, "time_ns", (s64)row->time);
		json_put_int(json, "in_pools_ns", (s64)row->in_pools);
		json_put_if(json, "workers", row->workers, row->workers);
		json_put_if(json, "pickling_ns", row->workers, row->pickling);
		json_put_if(json, "start_up_ns", row->workers, row->starting);
		json_put_if(json, "alone_ns", row->workers, row->alone);
		yajl_gen_map_close(json);
	}
	yajl_gen_array_close(json);
}
