/* --json, for report and diff. Scripts depend on these names. */
#include <math.h>

#include "base/text.h"
#include "report/awaits.h"
#include "report/causes.h"
#include "report/finding_list.h"
#include "report/json_frame.h"
#include "report/memory.h"
#include "report/raises.h"
#include "report/report.h"
#include "report/requests.h"
#include "report/stall_list.h"

static void put_costs(yajl_gen json, const u64 *costs)
{
	json_put_map(json, "split");
	for (int cost = 0; cost < COST_COUNT; cost++)
		json_put_int(json, cost_name(cost), (s64)costs[cost]);
	yajl_gen_map_close(json);
}

static void put_recording(yajl_gen json, const struct reading *reading)
{
	const struct profile *profile = reading->profile;

	json_put_string(json, "mode", profile_mode(profile)->name);
	json_put_known(json, "event", profile->info.shown.name);
	json_put_string(json, "host", profile->info.host);
	json_put_if(json, "start_ns", !reading->dataset->text_format, dataset_start(reading->dataset));
	json_put_if(json, "duration_ns", !reading->dataset->text_format, dataset_duration(reading->dataset));
	json_put_if(json, "period_ns", !reading->dataset->text_format && !reading->measure->is_event,
	            profile->info.period);
	json_put_int(json, "samples", (s64)reading->count);
	json_put_if(json, "time_ns", reading->measure->is_time, reading->weight);
	counters_put_json(json, &profile->counters, dataset_stacks(reading->dataset));
}

static void put_owners(yajl_gen json, const struct reading *reading, const owner_total_vec *entries,
                       bool as_threads)
{
	const struct profile *profile = reading->profile;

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
			json_put_known(json, "script", profile_string(profile, process->script));
			json_put_known(json, "python", profile_string(profile, process->python));
			json_put_known(json, "container", profile_string(profile, process->container));
		}
		json_put_int(json, "total", (s64)entry->value);
		json_put_real(json, "gil_share",
		              describe_knows_gil(reading) ? describe_gil_share(reading, entry) : NAN, 4);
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
		report_put_frame(json, stats->reading->profile, caller->frame);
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
		report_put_frame(json, stats->reading->profile, row->frame);
		json_put_int(json, "self", (s64)row->self);
		json_put_int(json, "total", (s64)row->total);
		put_costs(json, row->costs);
		put_lines(json, stats->reading->profile, &lines, row->frame);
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
		json_put_int(json, "runnable", (s64)row->runnable);
		json_put_int(json, "total", (s64)row->total);
		json_put_known(json, "mostly_in", call);
		yajl_gen_map_close(json);
	}
	yajl_gen_array_close(json);
}

/* The figures at the head of the text report. */
static void put_mine(yajl_gen json, const struct reading *reading)
{
	SCOPED(stats_free) struct stats stats;
	SCOPED(mine_free) struct mine mine;

	stats_init(&stats, reading, (struct stats_options){.frames = reading->view.frames});
	mine_init(&mine, &stats);
	json_put_map(json, "mine");
	json_put_int(json, "total", (s64)stats.whole);
	json_put_int(json, "idle", (s64)reading->idle.weight);
	json_put_int(json, "outside", (s64)mine.outside.value);
	put_mine_rows(json, "functions", reading->profile, &mine.functions);
	put_mine_rows(json, "lines", reading->profile, &mine.lines);
	json_put_array(json, "packages");
	vec_for(row, &mine.packages) {
		yajl_gen_map_open(json);
		json_put_known(json, "name", profile_string(reading->profile, row->name));
		json_put_string(json, "origin", origin_name(row->origin));
		json_put_int(json, "self", (s64)row->self);
		json_put_int(json, "waiting", (s64)row->waiting);
		json_put_int(json, "total", (s64)row->total);
		yajl_gen_map_close(json);
	}
	yajl_gen_array_close(json);
	yajl_gen_map_close(json);
}

void report_json(FILE *out, const struct reading *for_people, const struct sequence *sequence,
                 const struct stats *stats, const stats_rows *only, const struct report_options *options)
{
	const struct reading *reading = stats->reading;
	SCOPED(owner_totals_free) struct owner_totals owners;
	yajl_gen json = json_open(out, true);

	owner_totals_init(&owners, reading);
	yajl_gen_map_open(json);
	report_findings_json(json, reading->profile, options->findings, options->source);
	put_recording(json, reading);
	json_put_string(json, "unit", reading->measure->unit);
	json_put_int(json, "total", (s64)stats->whole);
	put_costs(json, stats->costs);
	put_owners(json, reading, &owners.processes, false);
	put_owners(json, reading, &owners.threads, true);
	put_functions(json, "functions", stats, only);
	if (profile_mode(reading->profile)->shows_holder && !only) {
		SCOPED(stats_free) struct stats waiters;

		stats_init(&waiters, reading,
		           (struct stats_options){.frames = stats->options.frames, .side = BLAME_WAITER});
		put_functions(json, "waiters", &waiters, NULL);
	}
	report_memory_json(json, reading, &sequence->touches);
	report_raises_json(json, reading);
	report_stalls_json(json, reading, &sequence->stalls);
	report_awaits_json(json, for_people);
	if (!only) {
		report_requests_json(json, for_people);
		put_mine(json, for_people);
		report_causes_json(json, for_people, &sequence->cores);
	}
	yajl_gen_map_close(json);
	json_close(json);
}

static void put_change(yajl_gen json, const char *key, const struct diff *diff,
                       const struct diff_change *change)
{
	bool counts = diff->before->measure->is_event;

	json_put_map(json, key);
	json_put_string(json, "verdict", diff_verdict_name(change->verdict));
	json_put_real(json, counts ? "before" : "before_ns", change->before, 0);
	json_put_real(json, counts ? "after" : "after_ns", change->after, 0);
	json_put_real(json, counts ? "margin" : "margin_ns", change->margin, 0);
	json_put_real(json, "impact_percent", diff_impact(diff, change), 3);
	yajl_gen_map_close(json);
}

static void put_endpoint_changes(yajl_gen json, const struct diff *diff)
{
	json_put_array(json, "requests");
	vec_for(change, &diff->endpoint_changes) {
		yajl_gen_map_open(json);
		json_put_string(json, "name", profile_string(diff->after->profile, change->after->name));
		json_put_string(json, "verdict", diff_verdict_name(change->verdict));
		for (int after = 0; after < 2; after++) {
			const struct endpoint *row = after ? change->after : change->before;

			json_put_map(json, after ? "after" : "before");
			json_put_int(json, "count", (s64)row->count);
			json_put_if(json, "mean_ns", !row->is_quick, (u64)row->mean);
			json_put_if(json, "p50_ns", row->p50, row->p50);
			json_put_if(json, "p99_ns", row->p99, row->p99);
			json_put_real(json, "round_trips", change->trips[after], 2);
			yajl_gen_map_close(json);
		}
		yajl_gen_map_close(json);
	}
	yajl_gen_array_close(json);
}

void report_diff_json(FILE *out, const struct diff *diff, const found_vec *findings)
{
	yajl_gen json = json_open(out, true);

	yajl_gen_map_open(json);
	report_findings_json(json, diff->after->profile, findings, NULL);
	for (int after = 0; after < 2; after++) {
		json_put_map(json, after ? "after" : "before");
		put_recording(json, after ? diff->after : diff->before);
		json_put_int(json, "idle_ns", (s64)(after ? diff->after : diff->before)->idle.weight);
		yajl_gen_map_close(json);
	}
	json_put_string(json, "unit",
	                diff->before->measure->is_event ? diff->before->measure->unit : "nanoseconds");
	json_put_real(json, "scale", diff->scale, 6);
	json_put_bool(json, "overall_is_known", diff->has_overall);
	json_put_real(json, "overall_scale", diff->natural, 6);
	json_put_bool(json, "whole_runs", diff->whole_runs);
	put_change(json, "overall", diff, &diff->overall);
	json_put_real(json, "resolution_percent", diff_resolution(diff), 3);
	if (diff->endpoint_changes.len)
		put_endpoint_changes(json, diff);
	json_put_array(json, "functions");
	vec_for(row, &diff->rows) {
		yajl_gen_map_open(json);
		report_put_frame(json, diff->merged.profile, row->frame);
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
