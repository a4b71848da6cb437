#include "report/causes.h"

#include <inttypes.h>

#include "analysis/reading.h"
#include "analysis/waits.h"
#include "base/text.h"
#include "report/report.h"

/* Rows with less of the whole time, in percent, are left to --json. */
#define LEAST_SHARE 0.5

static void watch(void *context, const struct sample *sample)
{
	struct causes *causes = context;

	if (causes->touches.dataset->profile.streams.items[sample->stream].unit == UNIT_BYTES) {
		touches_add(&causes->touches, sample);
		return;
	}
	stalls_add(&causes->stalls, sample);
	cores_add(&causes->cores, sample);
}

void causes_watch(struct causes *causes, struct dataset *dataset)
{
	stalls_init(&causes->stalls, dataset);
	touches_init(&causes->touches, dataset);
	cores_init(&causes->cores, dataset);
	dataset->watcher = watch;
	dataset->watcher_context = causes;
}

void causes_finish(struct causes *causes, const struct view_options *options)
{
	stalls_finish(&causes->stalls, options);
	touches_finish(&causes->touches, options);
	cores_finish(&causes->cores, options);
}

void causes_free(struct causes *causes)
{
	stalls_free(&causes->stalls);
	touches_free(&causes->touches);
	cores_free(&causes->cores);
}

char *causes_describe_wait(const struct profile *profile, u32 kind, u32 peer)
{
	return kind ? mem_format("%s%s%s", profile_string(profile, kind), peer ? " " : "",
	                         profile_string(profile, peer))
	            : NULL;
}

void causes_add_line(struct table *table, const struct profile *profile, u32 line)
{
	if (line)
		section_name(table, profile, line);
	else
		table_cell(table, STYLE_FAINT, mem_string(marker_info(MARKER_NO_PYTHON)->text));
	section_place(table, profile, line);
}

static void add_waits(struct sheet *sheet, const struct stats *stats, size_t limit)
{
	const struct profile *profile = &stats->dataset->profile;
	struct table table = {0};
	wait_rows rows = {0};

	waits_list(stats, &rows);
	while (rows.len && (rows.len > limit || percent_of(vec_last(&rows).time, stats->whole) < LEAST_SHARE))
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
			char *wait = causes_describe_wait(profile, row->kind, row->peer);

			table_percent(&table, STYLE_STRONG, row->time, stats->whole);
			table_cell(&table, STYLE_PLAIN, describe_time((double)row->time));
			table_cell(&table, STYLE_PLAIN, mem_format("%" PRIu64, row->count));
			table_cell(&table, STYLE_PLAIN,
			           row->count ? describe_time((double)row->time / (double)row->count)
			                      : mem_string("-"));
			table_cell(&table, STYLE_PLAIN, wait ? wait : mem_string("unknown"));
			causes_add_line(&table, profile, row->line);
		}
		table_finish(&table, sheet);
	}
	vec_free(&rows);
}

struct waker_row {
	u32 line;
	u32 waiter; /* The line that it kept waiting longest. */
	u64 time;
	u64 for_waiter;
	u64 count;
};

typedef VEC(struct waker_row) waker_rows;

static int by_time(const void *left, const void *right)
{
	const struct waker_row *a = left;
	const struct waker_row *b = right;

	return a->time != b->time ? COMPARE(b->time, a->time) : COMPARE(a->line, b->line);
}

/* As reading_charged_frame(), of the part beneath `waiter`; failing that, its marker of what is unknown. */
static u32 waker_line(const struct profile *profile, u32 stack, u32 waiter)
{
	u32 found = 0;

	for (; stack != waiter; stack = profile->stacks.items[stack].caller) {
		u32 frame = profile->stacks.items[stack].frame;

		if (origin_is_mine(profile, frame))
			return frame;
		if (!found && (profile_leaf(profile, stack)->kind == FRAME_PYTHON ||
		               profile_leaf(profile, stack)->marker == MARKER_NOT_SAMPLED))
			found = frame;
	}
	return found;
}

static void list_wakers(const struct stats *stats, waker_rows *rows)
{
	const struct profile *profile = &stats->dataset->profile;
	SCOPED(hashmap_free) struct hashmap sums = HASHMAP(u32, struct waker_row);
	SCOPED(hashmap_free) struct hashmap pairs = HASHMAP(u32[2], u64);

	vec_for(stack, &stats->stacks) {
		u32 waiter = lens_waiter(profile, stack->stack);

		if (waiter == stack->stack)
			continue;

		u32 key[] = {waker_line(profile, stack->stack, waiter),
		             reading_charged_frame(profile, waiter)};
		struct waker_row *row = hashmap_put(&sums, key);
		u64 pair = *(u64 *)hashmap_put(&pairs, key) += stack->value;

		row->line = key[0];
		row->time += stack->value;
		row->count += stats->dataset->totals.items[stack->total].waits;
		row->waiter = pair > row->for_waiter ? key[1] : row->waiter;
		row->for_waiter = MAX(row->for_waiter, pair);
	}
	hashmap_for(struct waker_row, row, &sums)
		vec_push(rows, *row);
	vec_sort(rows, by_time);
}

static void add_wakers(struct sheet *sheet, const struct stats *stats, size_t limit)
{
	const struct profile *profile = &stats->dataset->profile;
	struct table table = {0};
	waker_rows rows = {0};

	list_wakers(stats, &rows);
	rows.len = MIN(rows.len, limit);
	if (rows.len) {
		sheet_heading(sheet, "Woken by (of a lock, its holder), by the waiting that each ended");
		table_column(&table, "SHARE", COLUMN_NUMBER);
		table_column(&table, "TIME", COLUMN_NUMBER);
		table_column(&table, "WAITS", COLUMN_EXTRA);
		table_column(&table, "FUNCTION", COLUMN_NAME);
		table_column(&table, "LINE", COLUMN_PATH);
		table_column(&table, "MOSTLY FOR", COLUMN_NAME);
		vec_for(row, &rows) {
			table_percent(&table, STYLE_STRONG, row->time, stats->whole);
			table_cell(&table, STYLE_PLAIN, describe_time((double)row->time));
			table_cell(&table, STYLE_PLAIN, mem_format("%" PRIu64, row->count));
			causes_add_line(&table, profile, row->line);
			section_name(&table, profile, row->waiter);
		}
		table_finish(&table, sheet);
	}
	vec_free(&rows);
}

static double cores_of(const struct cores_row *row)
{
	return (double)row->time / (double)MAX(row->elapsed, 1);
}

static void add_pools(struct sheet *sheet, const struct dataset *dataset, const struct cores *cores,
                      size_t limit)
{
	struct table table = {0};

	vec_for(row, &cores->rows) {
		if (percent_of(row->in_pools, dataset->weight) < LEAST_SHARE || !limit)
			continue;
		if (!table.columns.len) {
			sheet_heading(sheet, "Lines that pools of threads worked for (inferred; --pools own "
			                     "keeps them apart)");
			table_column(&table, "CORES", COLUMN_NUMBER);
			table_column(&table, "CPU TIME", COLUMN_NUMBER);
			table_column(&table, "IN POOLS", COLUMN_NUMBER);
			table_column(&table, "FUNCTION", COLUMN_NAME);
			table_column(&table, "LINE", COLUMN_PATH);
		}
		table_cell(&table, STYLE_STRONG, mem_format("%.1f", cores_of(row)));
		table_cell(&table, STYLE_PLAIN, describe_time((double)row->time));
		table_percent(&table, STYLE_PLAIN, row->in_pools, row->time);
		causes_add_line(&table, &dataset->profile, row->line);
		limit--;
	}
	if (table.columns.len)
		table_finish(&table, sheet);
}

static void mention_stalls(struct sheet *sheet, const struct stalls *stalls)
{
	if (!stalls->found.len)
		return;

	const struct profile *profile = &stalls->dataset->profile;
	const struct stall *longest = stalls->found.items;
	SCOPED(mem_release) char *time = describe_time((double)longest->duration);
	SCOPED(mem_release)
	char *line = describe_name(profile, reading_charged_frame(profile, longest->stack));
	SCOPED(mem_release) char *what = causes_describe_stall(profile, longest);

	sheet_new_line(sheet);
	sheet_paragraph(sheet, STYLE_PLAIN,
	                mem_format("%" PRIu64 " stall%s (see --stalls); the longest is %s%s%s (%s)",
	                           stalls->count, stalls->count == 1 ? "" : "s", time, *line ? " in " : "",
	                           line, what));
}

void causes_add_tables(struct sheet *sheet, const struct stats *stats, const struct causes *causes,
                       size_t limit)
{
	add_wakers(sheet, stats, limit);
	add_waits(sheet, stats, limit);
	add_pools(sheet, stats->dataset, &causes->cores, limit);
	mention_stalls(sheet, &causes->stalls);
	report_memory(sheet, &causes->touches, limit);
}

void causes_put_json(yajl_gen json, const struct stats *stats, const struct causes *causes)
{
	const struct profile *profile = &stats->dataset->profile;
	wait_rows waits = {0};
	waker_rows wakers = {0};

	waits_list(stats, &waits);
	list_wakers(stats, &wakers);
	json_put_array(json, "waits");
	vec_for(row, &waits) {
		yajl_gen_map_open(json);
		report_put_frame(json, profile, row->line);
		json_put_string(json, "wait", row->kind ? profile_string(profile, row->kind) : NULL);
		json_put_string(json, "peer", row->peer ? profile_string(profile, row->peer) : NULL);
		json_put_int(json, "count", (s64)row->count);
		json_put_int(json, "time_ns", (s64)row->time);
		yajl_gen_map_close(json);
	}
	yajl_gen_array_close(json);
	json_put_array(json, "wakers");
	vec_for(row, &wakers) {
		yajl_gen_map_open(json);
		report_put_frame(json, profile, row->line);
		json_put_int(json, "count", (s64)row->count);
		json_put_int(json, "time_ns", (s64)row->time);
		yajl_gen_map_close(json);
	}
	yajl_gen_array_close(json);
	json_put_array(json, "pools");
	vec_for(row, &causes->cores.rows) {
		yajl_gen_map_open(json);
		report_put_frame(json, profile, row->line);
		json_put_real(json, "cores", cores_of(row), 2);
		json_put_int(json, "time_ns", (s64)row->time);
		json_put_int(json, "in_pools_ns", (s64)row->in_pools);
		yajl_gen_map_close(json);
	}
	yajl_gen_array_close(json);
	vec_free(&waits);
	vec_free(&wakers);
}
