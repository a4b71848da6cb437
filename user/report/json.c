/* --json, for report and diff. Scripts depend on these names. */
#include <math.h>

#include "analysis/reading.h"
#include "base/text.h"
#include "report/awaits.h"
#include "report/causes.h"
#include "report/report.h"

static void put_text_or_null(yajl_gen json, const char *key, const char *text)
{
	json_put_string(json, key, *text ? text : NULL);
}

static void put_known(yajl_gen json, const char *key, bool is_known, u64 value)
{
	if (is_known)
		json_put_int(json, key, (s64)value);
	else
		json_put_string(json, key, NULL);
}

void report_put_frame(yajl_gen json, const struct profile *profile, u32 id)
{
	static const char *const kinds[FRAME_KIND_COUNT] = {"marker", "python", "native", "kernel"};
	const struct profile_frame *frame = &profile->frames.items[id];

	json_put_string(json, "name", profile_string(profile, frame->name));
	if (frame->alias && frame->alias != frame->name)
		json_put_string(json, "alias", profile_string(profile, frame->alias));
	json_put_string(json, "kind", kinds[frame->kind]);
	put_text_or_null(json, "file", profile_string(profile, frame->file));
	put_known(json, "line", frame->line || frame->first_line,
	          frame->line ? frame->line : frame->first_line);
	put_text_or_null(json, "object", profile_string(profile, profile->objects.items[frame->object].path));

	SCOPED(mem_release) char *package = origin_package(profile_string(profile, frame->file));

	json_put_string(json, "origin", origin_name(origin_of(frame)));
	json_put_string(json, "package", origin_of(frame) > ORIGIN_MINE ? package : NULL);
}

static void put_costs(yajl_gen json, const u64 *costs)
{
	json_put_map(json, "split");
	for (int cost = 0; cost < COST_COUNT; cost++)
		json_put_int(json, cost_name(cost), (s64)costs[cost]);
	yajl_gen_map_close(json);
}

static void put_recording(yajl_gen json, const struct dataset *dataset)
{
	const struct profile *profile = &dataset->profile;

	json_put_string(json, "mode", profile_mode(profile)->name);
	put_text_or_null(json, "event", profile->info.shown.name);
	json_put_string(json, "host", profile->info.host);
	put_known(json, "start_ns", !dataset->is_folded, dataset_start(dataset));
	put_known(json, "duration_ns", !dataset->is_folded, dataset_duration(dataset));
	put_known(json, "period_ns", !dataset->is_folded && !dataset_counts(dataset), profile->info.period);
	json_put_int(json, "samples", (s64)dataset->count);
	put_known(json, "time_ns", dataset_knows_time(dataset), dataset->weight);
	counters_put_json(json, &profile->counters, dataset_stacks(dataset));
}

static void put_owners(yajl_gen json, const struct dataset *dataset, const owner_total_vec *entries,
                       bool as_threads)
{
	const struct profile *profile = &dataset->profile;

	json_put_array(json, as_threads ? "threads" : "processes");
	vec_for(entry, entries) {
		const struct profile_process *process = owner_process(profile, entry);

		yajl_gen_map_open(json);
		json_put_int(json, "pid", process->pid);
		if (as_threads) {
			json_put_int(json, "tid", profile->threads.items[entry->thread].tid);
			json_put_string(json, "name", profile_thread_name(profile, entry->thread));
		} else {
			json_put_string(json, "name", profile_string(profile, process->name));
			put_text_or_null(json, "script", profile_string(profile, process->script));
			put_text_or_null(json, "python", profile_string(profile, process->python));
			put_text_or_null(json, "container", profile_string(profile, process->container));
		}
		json_put_int(json, "total", (s64)entry->value);
		json_put_real(json, "gil_share",
		              describe_knows_gil(dataset) ? describe_gil_share(dataset, entry) : NAN, 4);
		yajl_gen_map_close(json);
	}
	yajl_gen_array_close(json);
}

static void put_callers(yajl_gen json, const struct stats *stats, u32 function)
{
	stats_rows callers = {0};

	stats_callers(stats, function, &callers);
	json_put_array(json, "callers");
	vec_for(caller, &callers) {
		yajl_gen_map_open(json);
		report_put_frame(json, &stats->dataset->profile, caller->frame);
		json_put_int(json, "total", (s64)caller->total);
		yajl_gen_map_close(json);
	}
	yajl_gen_array_close(json);
	vec_free(&callers);
}

static int by_function(const void *left, const void *right)
{
	const struct stats_row *a = left;
	const struct stats_row *b = right;

	return a->function != b->function ? COMPARE(a->function, b->function) : stats_by_self(a, b);
}

static void put_lines(yajl_gen json, const struct profile *profile, const stats_rows *lines, u32 function)
{
	json_put_array(json, "lines");
	for (size_t i = function ? vec_count_up_to(lines, function, function - 1) : 0;
	     i < lines->len && lines->items[i].function == function; i++) {
		const struct profile_frame *frame = &profile->frames.items[lines->items[i].frame];

		if (!frame->line)
			continue;
		yajl_gen_map_open(json);
		json_put_string(json, "file", profile_string(profile, frame->file));
		json_put_int(json, "line", frame->line);
		json_put_int(json, "self", (s64)lines->items[i].self);
		json_put_int(json, "total", (s64)lines->items[i].total);
		yajl_gen_map_close(json);
	}
	yajl_gen_array_close(json);
}

static void put_functions(yajl_gen json, const char *key, const struct stats *stats, const stats_rows *only)
{
	stats_rows lines = {0};

	vec_append(&lines, stats->lines.items, stats->lines.len);
	vec_sort(&lines, by_function);
	json_put_array(json, key);
	vec_for(row, only ? only : &stats->functions) {
		yajl_gen_map_open(json);
		report_put_frame(json, &stats->dataset->profile, row->frame);
		json_put_int(json, "self", (s64)row->self);
		json_put_int(json, "total", (s64)row->total);
		put_costs(json, row->costs);
		put_lines(json, &stats->dataset->profile, &lines, row->frame);
		if (only)
			put_callers(json, stats, row->frame);
		yajl_gen_map_close(json);
	}
	yajl_gen_array_close(json);
	vec_free(&lines);
}

static void put_mine_rows(yajl_gen json, const char *key, const struct profile *profile,
                          const mine_rows *rows)
{
	json_put_array(json, key);
	vec_for(row, rows) {
		SCOPED(mem_release) char *call = describe_call(profile, row->call);

		yajl_gen_map_open(json);
		report_put_frame(json, profile, row->frame);
		json_put_int(json, "charged", (s64)row->value);
		json_put_int(json, "waiting", (s64)row->waiting);
		json_put_int(json, "total", (s64)row->total);
		put_text_or_null(json, "mostly_in", call);
		yajl_gen_map_close(json);
	}
	yajl_gen_array_close(json);
}

/* The figures at the head of the text report. */
static void put_mine(yajl_gen json, struct dataset *dataset, const struct report_options *options)
{
	const struct view_options *view = &options->view;
	SCOPED(stats_free) struct stats stats;
	SCOPED(mine_free) struct mine mine;

	reading_simplify(dataset, view);
	stats_init(&stats, dataset, (struct stats_options){.frames = view->frames});
	mine_init(&mine, &stats);
	json_put_map(json, "mine");
	json_put_int(json, "total", (s64)stats.whole);
	json_put_int(json, "idle", (s64)dataset->idle.weight);
	json_put_int(json, "outside", (s64)mine.outside.value);
	put_mine_rows(json, "functions", &dataset->profile, &mine.functions);
	put_mine_rows(json, "lines", &dataset->profile, &mine.lines);
	json_put_array(json, "packages");
	vec_for(row, &mine.packages) {
		yajl_gen_map_open(json);
		put_text_or_null(json, "name", profile_string(&dataset->profile, row->name));
		json_put_string(json, "origin", origin_name(row->origin));
		json_put_int(json, "self", (s64)row->self);
		json_put_int(json, "waiting", (s64)row->waiting);
		json_put_int(json, "total", (s64)row->total);
		yajl_gen_map_close(json);
	}
	yajl_gen_array_close(json);
	yajl_gen_map_close(json);
	causes_put_json(json, &stats, options->causes);
}

void report_json(FILE *out, const struct stats *stats, const stats_rows *only,
                 const struct report_options *options)
{
	struct dataset *dataset = stats->dataset;
	SCOPED(owner_totals_free) struct owner_totals owners;
	yajl_gen json = json_open(out, true);

	owner_totals_init(&owners, dataset);
	yajl_gen_map_open(json);
	put_recording(json, dataset);
	json_put_string(json, "unit", dataset_unit(dataset));
	json_put_int(json, "total", (s64)stats->whole);
	put_costs(json, stats->costs);
	put_owners(json, dataset, &owners.processes, false);
	put_owners(json, dataset, &owners.threads, true);
	put_functions(json, "functions", stats, only);
	if (profile_mode(&dataset->profile)->shows_holder && !only) {
		SCOPED(stats_free) struct stats waiters;

		stats_init(&waiters, dataset,
		           (struct stats_options){.frames = stats->options.frames, .side = BLAME_WAITER});
		put_functions(json, "waiters", &waiters, NULL);
	}
	report_memory_json(json, &options->causes->touches);
	report_stalls_json(json, &options->causes->stalls, &options->view);
	report_awaits_json(json, dataset, &options->view);
	if (!only)
		put_mine(json, dataset, options);
	yajl_gen_map_close(json);
	json_close(json);
}

static void put_change(yajl_gen json, const char *key, const struct diff *diff,
                       const struct diff_change *change)
{
	bool counts = dataset_counts(diff->before);

	json_put_map(json, key);
	json_put_string(json, "verdict", diff_verdict_name(change->verdict));
	json_put_real(json, counts ? "before" : "before_ns", change->before, 0);
	json_put_real(json, counts ? "after" : "after_ns", change->after, 0);
	json_put_real(json, counts ? "margin" : "margin_ns", change->margin, 0);
	json_put_real(json, "impact_percent", diff_impact(diff, change), 3);
	yajl_gen_map_close(json);
}

void report_diff_json(FILE *out, const struct diff *diff)
{
	yajl_gen json = json_open(out, true);

	yajl_gen_map_open(json);
	for (int after = 0; after < 2; after++) {
		json_put_map(json, after ? "after" : "before");
		put_recording(json, after ? diff->after : diff->before);
		json_put_int(json, "idle_ns", (s64)(after ? diff->after : diff->before)->idle.weight);
		yajl_gen_map_close(json);
	}
	json_put_string(json, "unit",
	                dataset_counts(diff->before) ? dataset_unit(diff->before) : "nanoseconds");
	json_put_real(json, "scale", diff->scale, 6);
	put_change(json, "overall", diff, &diff->overall);
	json_put_real(json, "resolution_percent", diff_resolution(diff), 3);
	json_put_array(json, "functions");
	vec_for(row, &diff->rows) {
		yajl_gen_map_open(json);
		report_put_frame(json, &diff->merged.profile, row->frame);
		put_change(json, "self", diff, &row->self);
		put_change(json, "total", diff, &row->total);
		if (row->is_mine)
			put_change(json, "charged", diff, &row->charged);
		yajl_gen_map_close(json);
	}
	yajl_gen_array_close(json);
	yajl_gen_map_close(json);
	json_close(json);
}
