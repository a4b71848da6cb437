/* Scripts depend on these names. */
#include "report/json_frame.h"
#include "report/requests.h"

#define MOST_SLOWEST 100
#define MOST_CAUSES 10

static void put_activity(yajl_gen json, const struct profile *profile, struct activity activity)
{
	json_put_known(json, "wait", profile_string(profile, activity.kind));
	json_put_known(json, "peer", profile_string(profile, activity.peer));
}

static void put_slow(yajl_gen json, const struct profile *profile, const struct endpoint *row)
{
	json_put_map(json, "slow");
	json_put_int(json, "count", (s64)row->slow_count);
	json_put_if(json, "mean_ns", row->slow_count, (u64)row->slow_mean);
	json_put_if(json, "usual_ns", row->slow_count, (u64)row->usual_mean);
	json_put_array(json, "causes");
	for (size_t i = 0; i < MIN(row->causes.len, MOST_CAUSES); i++) {
		yajl_gen_map_open(json);
		report_put_frame(json, profile, row->causes.items[i].line);
		put_activity(json, profile, row->causes.items[i].on);
		json_put_real(json, "extra_ns", row->causes.items[i].extra, 0);
		yajl_gen_map_close(json);
	}
	yajl_gen_array_close(json);
	yajl_gen_map_close(json);
}

static void put_rows(yajl_gen json, const char *key, const struct endpoints *endpoints)
{
	const struct profile *profile = endpoints->reading->profile;

	json_put_array(json, key);
	vec_for(row, &endpoints->rows) {
		const struct profile_frame *frame = &profile->frames.items[row->frame];

		yajl_gen_map_open(json);
		json_put_known(json, "name", profile_string(profile, row->name));
		json_put_known(json, "file", profile_string(profile, frame->file));
		json_put_if(json, "line", frame->line, frame->line);
		json_put_int(json, "count", (s64)row->count);
		json_put_bool(json, "count_is_too_low", row->has_quick);
		json_put_int(json, "guessed", (s64)row->guessed);
		json_put_int(json, "unfinished", (s64)row->unfinished);
		json_put_bool(json, "is_estimate", row->is_estimate);
		json_put_if(json, "p50_ns", row->p50, row->p50);
		json_put_if(json, "p99_ns", row->p99, row->p99);
		json_put_if(json, "longest_ns", !row->is_quick, row->longest);
		json_put_if(json, "queued_p50_ns", row->p50, row->queued_p50);
		json_put_if(json, "queued_p99_ns", row->p99, row->queued_p99);
		json_put_if(json, "cpu_ns", row->has_costs, (u64)row->cpu);
		json_put_array(json, "waits");
		vec_for(cost, &row->costs) {
			yajl_gen_map_open(json);
			put_activity(json, profile, cost->on);
			json_put_real(json, "time_ns", cost->time, 0);
			json_put_real(json, "round_trips", cost->trips, 2);
			yajl_gen_map_close(json);
		}
		yajl_gen_array_close(json);
		put_slow(json, profile, row);
		yajl_gen_map_close(json);
	}
	yajl_gen_array_close(json);
}

static void put_slowest(yajl_gen json, const struct endpoints *endpoints)
{
	const struct profile *profile = endpoints->reading->profile;
	id_vec slowest = {0};

	endpoints_list_slowest(endpoints, MOST_SLOWEST, &slowest);
	json_put_array(json, "slowest_requests");
	vec_for(position, &slowest) {
		const struct request *request = &endpoints->reading->dataset->requests.all.items[*position];
		const struct profile_thread *thread = &profile->threads.items[request->thread];
		SCOPED(mem_release)
		char *trace = trace_is_known(&request->trace) ? trace_text(&request->trace) : NULL;

		yajl_gen_map_open(json);
		json_put_int(json, "start_ns", (s64)(request->ended - request->duration));
		json_put_int(json, "duration_ns", (s64)request->duration);
		json_put_int(json, "queued_ns", (s64)request->queued);
		json_put_bool(json, "is_whole", request->count);
		json_put_int(json, "pid", profile->processes.items[thread->process].pid);
		json_put_int(json, "tid", thread->tid);
		json_put_string(json, "trace_id", trace);
		json_put_map(json, "labels");
		for (u32 at = request->labels; at; at = profile->labels.items[at].rest)
			json_put_string(json, profile_string(profile, profile->labels.items[at].key),
			                profile_string(profile, profile->labels.items[at].value));
		yajl_gen_map_close(json);
		yajl_gen_map_close(json);
	}
	yajl_gen_array_close(json);
	vec_free(&slowest);
}

void report_requests_json(yajl_gen json, const struct reading *reading)
{
	SCOPED(endpoints_free) struct endpoints endpoints;
	id_vec keys = {0};

	endpoints_init(&endpoints, reading, LABEL_ENDPOINT);
	if (!reading->dataset->requests.are_recorded)
		return;
	put_rows(json, "requests", &endpoints);
	json_put_map(json, "queues");
	json_put_real(json, "busy", endpoints.under_way, 2);
	json_put_if(json, "workers", endpoints.workers, endpoints.workers);
	json_put_int(json, "backlog", (s64)reading->dataset->requests.backlog);
	json_put_int(json, "p50_ns", (s64)endpoints.queued_p50);
	json_put_if(json, "p99_ns", endpoints.queued_p99, endpoints.queued_p99);
	json_put_string(json, "mostly", queue_name(endpoints.queue));
	yajl_gen_map_close(json);
	put_slowest(json, &endpoints);
	endpoints_list_keys(reading, &keys);
	json_put_map(json, "requests_by");
	vec_for(key, &keys) {
		SCOPED(endpoints_free) struct endpoints values;

		endpoints_init(&values, reading, profile_string(reading->profile, *key));
		put_rows(json, profile_string(reading->profile, *key), &values);
	}
	yajl_gen_map_close(json);
	vec_free(&keys);
}
