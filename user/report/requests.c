#include "report/requests.h"

#include <inttypes.h>

#include "base/moment.h"

#define MOST_COSTS 3
#define MOST_CAUSES 3
#define MOST_SLOWEST 5
/* A cost or a cause with less than one part in so many is left to --json. */
#define LEAST_PARTS 10
#define NOTABLE_QUEUE NS_PER_MS

static char *figure(u64 time, bool is_estimate)
{
	SCOPED(mem_release) char *text = time_text(time);

	return time ? mem_format("%s%s", is_estimate ? "~" : "", text) : mem_string("-");
}

/* Among tasks, a round trip may be missed. */
static char *describe_costs(const struct profile *profile, const struct endpoint *row, bool has_tasks)
{
	char *text = mem_string("");
	size_t shown = 0;

	vec_for(cost, &row->costs) {
		bool has_time = cost->time * LEAST_PARTS >= row->mean;

		if ((!has_time && cost->trips < 0.5) || shown++ >= MOST_COSTS)
			continue;

		SCOPED(mem_release) char *what = activity_describe(profile, cost->on);
		SCOPED(mem_release) char *time = time_text((u64)cost->time);

		text_append(&text, "%s%s", *text ? "; " : "", what);
		if (cost->time > 0)
			text_append(&text, " ~%s", time);
		if (cost->trips > 0)
			text_append(&text, ", %s%.*f round trip%s", has_tasks ? "~" : "",
			            cost->trips < 9.95 && cost->trips != (int)cost->trips, cost->trips,
			            cost->trips == 1 ? "" : "s");
	}
	return text;
}

static char *name_of(const struct profile *profile, const struct endpoint *row)
{
	return mem_string(row->name ? profile_string(profile, row->name) : "[unknown]");
}

void report_endpoints(struct sheet *sheet, const struct endpoints *endpoints, const char *title, size_t limit)
{
	const struct profile *profile = endpoints->reading->profile;
	bool has_costs = endpoints->reading->dataset->requests.parts.len;
	struct table table = {0};

	if (!endpoints->rows.len)
		return;
	table_column(&table, "COUNT", COLUMN_NUMBER);
	table_column(&table, "P50", COLUMN_NUMBER);
	table_column(&table, "P99", COLUMN_NUMBER);
	table_column(&table, "LONGEST", COLUMN_EXTRA);
	table_column(&table, title, COLUMN_NAME);
	if (has_costs) {
		table_column(&table, "CPU EACH", COLUMN_EXTRA);
		table_column(&table, "EACH WAITED FOR", COLUMN_SOURCE);
	}
	for (size_t i = 0; i < MIN(endpoints->rows.len, limit); i++) {
		const struct endpoint *row = &endpoints->rows.items[i];

		table_cell(&table, STYLE_PLAIN,
		           mem_format("%s%" PRIu64 "%s", row->guessed ? "~" : "", row->count,
		                      row->has_quick ? "+" : ""));
		table_cell(&table, STYLE_STRONG, figure(row->p50, row->is_estimate));
		table_cell(&table, STYLE_STRONG, figure(row->p99, row->is_estimate));
		table_cell(&table, STYLE_PLAIN, figure(row->is_quick ? 0 : row->longest, false));
		table_cell(&table, row->frame ? STYLE_MINE : STYLE_PLAIN, name_of(profile, row));
		if (!has_costs)
			continue;
		table_cell(&table, STYLE_PLAIN, figure((u64)row->cpu, true));
		table_cell(&table, STYLE_PLAIN, describe_costs(profile, row, !endpoints->workers));
	}
	table_finish(&table, sheet);
	if (endpoints->rows.len > limit)
		sheet_paragraph(sheet, STYLE_FAINT, mem_format("(%zu more)", endpoints->rows.len - limit));
}

static void add_legend(struct sheet *sheet, const struct endpoints *endpoints)
{
	bool has_quick = false;
	bool is_quick = false;
	bool has_unnamed = false;
	u64 unfinished = 0;
	char *text = mem_string("(~ is an estimate");

	vec_for(row, &endpoints->rows) {
		has_quick |= row->has_quick;
		is_quick |= row->is_quick;
		has_unnamed |= !row->is_quick && !row->frame;
		unfinished += row->unfinished;
	}
	text_append(&text, "; a p99 takes %d requests", FEWEST_FOR_P99);
	if (is_quick)
		text_append(&text, "; " ENDPOINT_QUICK " took under %.1f ms, too little to be named",
		            (double)QUICK_REQUEST / NS_PER_MS);
	if (has_unnamed && endpoints->rows.len > 1)
		text_append(&text, "; " ENDPOINT_UNNAMED " ones may be missing from other rows");
	if (has_quick)
		text_append(&text, "; + has more that were too quick to be seen");
	if (unfinished)
		text_append(&text, "; %" PRIu64 " had not ended, and count only as the longest", unfinished);
	text_append(&text, ")");
	sheet_paragraph(sheet, STYLE_FAINT, text);
}

static void add_queues(struct sheet *sheet, const struct endpoints *endpoints)
{
	static const char *const places[QUEUE_COUNT] = {"", "in the listening socket's backlog",
	                                                "for a free worker", "for a late event loop",
	                                                "for the GIL or a CPU"};
	u64 backlog = endpoints->reading->dataset->requests.backlog;
	SCOPED(mem_release) char *p50 = time_text(endpoints->queued_p50);
	SCOPED(mem_release) char *p99 = time_text(endpoints->queued_p99);
	bool is_queued = MAX(endpoints->queued_p50, endpoints->queued_p99 / LEAST_PARTS) >= NOTABLE_QUEUE;
	char *text = endpoints->workers
	                     ? mem_format("%.1f of %zu worker%s were busy on average.", endpoints->under_way,
	                                  endpoints->workers, endpoints->workers == 1 ? "" : "s")
	                     : mem_format("%.1f were under way on average.", endpoints->under_way);

	if (is_queued)
		text_append(&text, " Before that, requests queued for %s (p50)%s%s%s, mostly %s.", p50,
		            endpoints->queued_p99 ? " and " : "", endpoints->queued_p99 ? p99 : "",
		            endpoints->queued_p99 ? " (p99)" : "", places[endpoints->queue]);
	if (backlog > 1)
		text_append(&text, " Up to %" PRIu64 " connections waited to be accepted.", backlog);
	sheet_paragraph(sheet, is_queued ? STYLE_WARNING : STYLE_PLAIN, text);
}

static int most_extra_first(const void *left, const void *right)
{
	const struct endpoint *a = left;
	const struct endpoint *b = right;

	return COMPARE((b->slow_mean - b->usual_mean) * (double)b->slow_count,
	               (a->slow_mean - a->usual_mean) * (double)a->slow_count);
}

/* One or two ticks may fall anywhere. */
static bool is_notable(const struct profile *profile, const struct endpoint *row, size_t index)
{
	double extra = index < row->causes.len ? row->causes.items[index].extra : 0;

	return extra * LEAST_PARTS >= row->slow_mean - row->usual_mean &&
	       extra * (double)row->slow_count > 2.5 * (double)profile->info.period;
}

static void add_causes(struct sheet *sheet, const struct endpoints *endpoints, size_t limit)
{
	const struct profile *profile = endpoints->reading->profile;
	VEC(struct endpoint) rows = {0};
	struct table table = {0};

	vec_for(row, &endpoints->rows)
		if (is_notable(profile, row, 0))
			vec_push(&rows, *row);
	vec_sort(&rows, most_extra_first);
	rows.len = MIN(rows.len, limit);
	if (rows.len) {
		sheet_heading(sheet, "What the slowest requests spent their extra time on");
		table_column(&table, "ENDPOINT", COLUMN_NAME);
		table_column(&table, "SLOWEST", COLUMN_NUMBER);
		table_column(&table, "TOOK", COLUMN_NUMBER);
		table_column(&table, "USUAL", COLUMN_EXTRA);
		table_column(&table, "EXTRA", COLUMN_NUMBER);
		table_column(&table, "ON", COLUMN_SOURCE);
		table_column(&table, "FUNCTION", COLUMN_NAME);
		table_column(&table, "LINE", COLUMN_PATH);
	}
	vec_for(row, &rows) {
		for (size_t i = 0; i < MOST_CAUSES && is_notable(profile, row, i); i++) {
			const struct slow_cause *cause = &row->causes.items[i];

			table_cell(&table, STYLE_PLAIN, i ? mem_string("") : name_of(profile, row));
			table_cell(&table, STYLE_PLAIN,
			           i ? mem_string("") : mem_format("%" PRIu64, row->slow_count));
			table_cell(&table, STYLE_PLAIN, i ? mem_string("") : time_text((u64)row->slow_mean));
			table_cell(&table, STYLE_PLAIN, i ? mem_string("") : time_text((u64)row->usual_mean));
			table_cell(&table, STYLE_STRONG, figure((u64)cause->extra, true));
			table_cell(&table, STYLE_PLAIN, activity_describe(profile, cause->on));
			section_line(&table, profile, cause->line);
		}
	}
	if (rows.len)
		table_finish(&table, sheet);
	vec_free(&rows);
}

static char *describe_request(const struct profile *profile, const struct request *request)
{
	char *text =
	        mem_string(profile_string(profile, profile_label(profile, request->labels, LABEL_ENDPOINT)));

	for (u32 at = request->labels; at; at = profile->labels.items[at].rest)
		if (strcmp(profile_string(profile, profile->labels.items[at].key), LABEL_ENDPOINT) != 0)
			text_append(&text, ", %s=%s", profile_string(profile, profile->labels.items[at].key),
			            profile_string(profile, profile->labels.items[at].value));
	if (request->kind == REQUEST_GUESSED || !request->count)
		text_append(&text, " (%s)",
		            request->count                     ? "by its length"
		            : request->kind == REQUEST_GOES_ON ? "had not ended"
		                                               : "began earlier");
	return text;
}

static void add_slowest(struct sheet *sheet, const struct endpoints *endpoints, size_t limit)
{
	const struct reading *reading = endpoints->reading;
	const struct request *all = reading->dataset->requests.all.items;
	struct table table = {0};
	id_vec slowest = {0};
	bool has_traces = false;

	endpoints_list_slowest(endpoints, limit, &slowest);
	if (!slowest.len)
		return;
	vec_for(position, &slowest)
		has_traces |= trace_is_known(&all[*position].trace);
	sheet_heading(sheet,
	              "The slowest requests (--slower-than TIME and --endpoint NAME narrow every view)");
	table_column(&table, "LASTED", COLUMN_NUMBER);
	table_column(&table, "BEGAN", COLUMN_NUMBER);
	table_column(&table, "TID", COLUMN_EXTRA);
	if (has_traces)
		table_column(&table, "TRACE", COLUMN_NUMBER);
	table_column(&table, "ENDPOINT", COLUMN_SOURCE);
	vec_for(position, &slowest) {
		const struct request *request = &all[*position];

		table_cell(&table, STYLE_STRONG, figure(request->duration, !request->is_measured));
		table_cell(&table, STYLE_PLAIN, moment_clock_text(request->ended - request->duration));
		table_cell(&table, STYLE_PLAIN,
		           mem_format("%u", reading->profile->threads.items[request->thread].tid));
		if (has_traces)
			table_cell(&table, STYLE_PLAIN,
			           trace_is_known(&request->trace) ? trace_text(&request->trace)
			                                           : mem_string("-"));
		table_cell(&table, STYLE_PLAIN, describe_request(reading->profile, request));
	}
	table_finish(&table, sheet);
	vec_free(&slowest);
}

static int slowest_first(const void *left, const void *right)
{
	const struct endpoint *a = left;
	const struct endpoint *b = right;

	return a->mean != b->mean ? COMPARE(b->mean, a->mean) : COMPARE(a->name, b->name);
}

static void add_values(struct sheet *sheet, const struct reading *reading, size_t limit)
{
	id_vec keys = {0};

	endpoints_list_keys(reading, &keys);
	vec_for(id, &keys) {
		const char *key = profile_string(reading->profile, *id);
		SCOPED(mem_release) char *heading = mem_format("Requests by %s, slowest first", key);
		SCOPED(endpoints_free) struct endpoints values;

		endpoints_init(&values, reading, key);
		vec_sort(&values.rows, slowest_first);
		sheet_heading(sheet, heading);
		report_endpoints(sheet, &values, "VALUE", limit);
	}
	vec_free(&keys);
}

static void add_endpoints(struct sheet *sheet, const struct endpoints *endpoints, size_t limit)
{
	SCOPED(mem_release) char *count = text_counted(endpoints->count, "request");
	SCOPED(mem_release)
	char *heading = mem_format("%s, %.1f a second", count,
	                           (double)endpoints->count * NS_PER_S /
	                                   (double)dataset_covered(endpoints->reading->dataset));

	sheet_heading(sheet, heading);
	report_endpoints(sheet, endpoints, "ENDPOINT", limit);
}

void report_requests_briefly(struct sheet *sheet, const struct reading *reading, size_t limit)
{
	SCOPED(endpoints_free) struct endpoints endpoints;

	endpoints_init(&endpoints, reading, LABEL_ENDPOINT);
	if (!endpoints.rows.len)
		return;
	add_endpoints(sheet, &endpoints, limit);
	add_values(sheet, reading, limit);
}

void report_requests(struct sheet *sheet, const struct reading *reading, size_t limit)
{
	SCOPED(endpoints_free) struct endpoints endpoints;

	endpoints_init(&endpoints, reading, LABEL_ENDPOINT);
	if (!endpoints.rows.len)
		return;
	add_endpoints(sheet, &endpoints, limit - limit / 3);
	add_legend(sheet, &endpoints);
	add_queues(sheet, &endpoints);
	add_values(sheet, reading, MAX(limit / 3, 1));
	add_causes(sheet, &endpoints, MAX(limit / 5, 1));
	add_slowest(sheet, &endpoints, limit == SIZE_MAX ? 100 : MAX(limit / MOST_SLOWEST, 1));
}
