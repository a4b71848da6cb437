#include "page/page_requests.h"

#include "tables/endpoints.h"

#define MOST_SLOWEST 200
#define MOST_CAUSES 3

static void put_endpoints(struct page *page, const struct endpoints *endpoints)
{
	const struct profile *profile = page->reading->profile;
	yajl_gen json = page->json;

	json_put_array(json, "endpoints");
	vec_for(row, &endpoints->rows) {
		VEC(u64) classes = {0};

		vec_for(position, &row->requests) {
			const struct request *request =
			        &page->reading->dataset->requests.all.items[*position];
			u32 latency = request_latency_class(request->duration);

			vec_cover(&classes, latency);
			classes.items[latency] += request->count;
		}
		yajl_gen_map_open(json);
		json_put_string(json, "name", profile_string(profile, row->name));
		json_put_int(json, "count", (s64)row->count);
		json_put_int(json, "p50", (s64)row->p50);
		json_put_int(json, "p99", (s64)row->p99);
		json_put_int(json, "longest", row->is_quick ? 0 : (s64)row->longest);
		json_put_bool(json, "isEstimate", row->is_estimate);
		json_put_bool(json, "hasQuick", row->has_quick);
		json_put_array(json, "counts");
		vec_for(count, &classes)
			yajl_gen_integer(json, (s64)*count);
		yajl_gen_array_close(json);
		json_put_array(json, "causes");
		for (size_t i = 0; i < MIN(row->causes.len, MOST_CAUSES); i++) {
			const struct slow_cause *cause = &row->causes.items[i];
			SCOPED(mem_release) char *what = activity_describe(profile, cause->on);

			yajl_gen_map_open(json);
			json_put_int(json, "line", cause->line ? (s64)page_add_line(page, cause->line) : -1);
			json_put_string(json, "what", what);
			json_put_real(json, "extra", cause->extra, 0);
			yajl_gen_map_close(json);
		}
		yajl_gen_array_close(json);
		yajl_gen_map_close(json);
		vec_free(&classes);
	}
	yajl_gen_array_close(json);
}

static void put_slowest(struct page *page, const struct endpoints *endpoints)
{
	const struct profile *profile = page->reading->profile;
	id_vec slowest = {0};

	endpoints_list_slowest(endpoints, MOST_SLOWEST, &slowest);
	json_put_array(page->json, "slowest");
	vec_for(position, &slowest) {
		const struct request *request = &page->reading->dataset->requests.all.items[*position];
		SCOPED(mem_release)
		char *trace = trace_is_known(&request->trace) ? trace_text(&request->trace) : mem_string("");

		yajl_gen_map_open(page->json);
		json_put_string(
		        page->json, "name",
		        profile_string(profile, profile_label(profile, request->labels, LABEL_ENDPOINT)));
		json_put_int(
		        page->json, "began",
		        (s64)(request->ended - request->duration - dataset_start(page->reading->dataset)));
		json_put_int(page->json, "duration", (s64)request->duration);
		json_put_string(page->json, "trace", trace);
		yajl_gen_map_close(page->json);
	}
	yajl_gen_array_close(page->json);
	vec_free(&slowest);
}

/* For each total: the position of its endpoint's name and its class of latency, or -1 twice. */
static void put_totals(struct page *page, const struct endpoints *endpoints)
{
	const struct profile *profile = page->reading->profile;
	SCOPED(hashmap_free) struct hashmap positions = HASHMAP(u32, size_t);

	for (size_t i = endpoints->rows.len; i--;)
		*(size_t *)hashmap_put(&positions, &endpoints->rows.items[i].name) = i;
	json_put_array(page->json, "totals");
	vec_for(total, &page->reading->totals) {
		const size_t *row = hashmap_find(
		        &positions, &(u32){profile_label(profile, total->labels, LABEL_ENDPOINT)});
		const char *latency =
		        profile_string(profile, profile_label(profile, total->labels, LABEL_LATENCY));

		yajl_gen_integer(page->json, row ? (s64)*row : -1);
		yajl_gen_integer(page->json, row && *latency ? strtoll(latency, NULL, 10) : -1);
	}
	yajl_gen_array_close(page->json);
}

void page_add_requests(struct page *page, const struct reading *shown)
{
	SCOPED(endpoints_free) struct endpoints endpoints;
	u64 longest = 0;

	endpoints_init(&endpoints, shown, LABEL_ENDPOINT);
	if (!endpoints.rows.len)
		return;
	vec_for(row, &endpoints.rows)
		longest = MAX(longest, row->longest);
	json_put_map(page->json, "requests");
	json_put_array(page->json, "starts");
	for (u32 latency = 0; latency <= request_latency_class(longest) + 1; latency++)
		yajl_gen_integer(page->json, (s64)request_class_start(latency));
	yajl_gen_array_close(page->json);
	put_endpoints(page, &endpoints);
	put_slowest(page, &endpoints);
	put_totals(page, &endpoints);
	yajl_gen_map_close(page->json);
}
