#include "tables/endpoints.h"

#include <math.h>

#include "tables/request_costs.h"
#include "tables/waits.h"

/* A figure is called an estimate, or too low, once one request in so many makes it so. */
#define NOTABLE_PARTS 10

typedef VEC(u64) time_vec;

static const struct request *request_at(const struct reading *reading, u32 position)
{
	return &reading->dataset->requests.all.items[position];
}

static int by_duration(const void *a, const void *b, void *reading)
{
	int order = COMPARE(request_at(reading, *(const u32 *)a)->duration,
	                    request_at(reading, *(const u32 *)b)->duration);

	return order ? order : COMPARE(*(const u32 *)a, *(const u32 *)b);
}

static void sort_requests(const struct reading *reading, id_vec *positions)
{
	if (positions->len)
		qsort_r(positions->items, positions->len, sizeof(u32), by_duration, (void *)reading);
}

static int by_size(const void *a, const void *b)
{
	return COMPARE(*(const u64 *)a, *(const u64 *)b);
}

/* By nearest rank. It sorts and frees the times. */
static void find_percentiles(time_vec *times, u64 *p50, u64 *p99)
{
	vec_sort(times, by_size);
	*p50 = times->len ? times->items[(times->len - 1) / 2] : 0;
	*p99 = times->len >= FEWEST_FOR_P99 ? times->items[(times->len * 99 - 1) / 100] : 0;
	vec_free(times);
}

/* How many like it a tick would have missed. */
static double missed_beside(const struct reading *reading, const struct request *request)
{
	if (request->kind != REQUEST_BY_CHANCE)
		return 0;
	return request->duration < QUICK_REQUEST / 2 ? (double)reading->profile->info.period /
	                                                       (double)MAX(request->duration, 100 * NS_PER_US)
	                                             : 0.5;
}

static void measure(const struct reading *reading, struct endpoint *row, u64 quick)
{
	time_vec durations = {0};
	time_vec queued = {0};
	double squares = 0;
	double missed = 0;
	u64 rough = 0;

	sort_requests(reading, &row->requests);
	vec_for(position, &row->requests) {
		const struct request *request = request_at(reading, *position);

		row->count += request->count;
		row->unfinished += request->kind == REQUEST_GOES_ON;
		row->guessed += request->kind == REQUEST_GUESSED;
		row->total += request->duration * MAX(request->count, 1);
		row->longest = request->duration;
		if (request->count != 1)
			continue;
		squares += (double)request->duration * (double)request->duration;
		missed += missed_beside(reading, request);
		rough += !request->is_measured || request->kind == REQUEST_GUESSED;
		vec_push(&durations, request->duration);
		vec_push(&queued, request->queued);
	}
	vec_for(duration, &durations)
		row->mean += (double)*duration / (double)durations.len;
	row->deviation = sqrt(MAX(squares / (double)MAX(durations.len, 1) - row->mean * row->mean, 0));
	row->is_quick = row->name && strcmp(profile_string(reading->profile, row->name), ENDPOINT_QUICK) == 0;
	row->is_estimate = rough * NOTABLE_PARTS > row->count && !row->is_quick;
	row->has_quick = (quick ? MIN(missed, (double)quick) : missed) * NOTABLE_PARTS > (double)row->count;
	find_percentiles(&durations, &row->p50, &row->p99);
	find_percentiles(&queued, &row->queued_p50, &row->queued_p99);
	row->median = row->p50;
	if (row->has_quick || row->is_quick)
		row->p50 = row->p99 = 0;
}

static void measure_all(struct endpoints *endpoints)
{
	const struct reading *reading = endpoints->reading;
	SCOPED(hashmap_free) struct hashmap threads = HASHMAP(u32, bool);
	u64 queues[QUEUE_COUNT] = {0};
	time_vec queued = {0};
	bool share_threads = false;

	vec_for(request, &reading->dataset->requests.all) {
		if (!request->counts)
			continue;
		endpoints->count += request->count;
		endpoints->under_way += (double)request->duration * MAX(request->count, 1) /
		                        (double)dataset_covered(reading->dataset);
		share_threads |= request->shares_thread;
		if (request->count != 1 || request->duration < QUICK_REQUEST)
			continue;
		hashmap_put(&threads, &reading->profile->threads.items[request->thread].tid);
		queues[request->queue] += request->queued;
		vec_push(&queued, request->queued);
	}
	for (int queue = 1; queue < QUEUE_COUNT; queue++)
		endpoints->queue = queues[queue] > queues[endpoints->queue] ? (u8)queue : endpoints->queue;
	endpoints->workers = share_threads ? 0 : threads.len;
	find_percentiles(&queued, &endpoints->queued_p50, &endpoints->queued_p99);
}

static int most_time_first(const void *left, const void *right)
{
	const struct endpoint *a = left;
	const struct endpoint *b = right;

	return a->total != b->total ? COMPARE(b->total, a->total) : COMPARE(a->name, b->name);
}

void endpoints_init(struct endpoints *endpoints, const struct reading *reading, const char *key)
{
	const struct profile *profile = reading->profile;
	const struct requests *requests = &reading->dataset->requests;
	SCOPED(hashmap_free) struct hashmap rows = HASHMAP(u32[2], struct endpoint);
	bool by_endpoint = strcmp(key, LABEL_ENDPOINT) == 0;
	u64 quick = 0;

	*endpoints = (struct endpoints){.reading = reading};
	for (u32 i = 0; i < requests->all.len; i++) {
		const struct request *request = &requests->all.items[i];
		u32 name = profile_label(profile, request->labels, key);
		u32 frame = by_endpoint ? request->frame : 0;

		quick += request->frame ? 0 : request->count;
		if (!request->counts || (!by_endpoint && !name && request->duration < QUICK_REQUEST))
			continue;

		struct endpoint *row = hashmap_put(&rows, (u32[]){name, profile->frames.items[frame].file});

		row->name = name;
		/* A class's line is known only from some frames. */
		row->frame = !row->frame || !profile->frames.items[row->frame].line ? frame : row->frame;
		vec_push(&row->requests, i);
	}
	hashmap_for(struct endpoint, row, &rows) {
		measure(reading, row, quick);
		vec_push(&endpoints->rows, *row);
	}
	vec_sort(&endpoints->rows, most_time_first);
	measure_all(endpoints);
	request_costs_add(endpoints);
}

void endpoints_free(struct endpoints *endpoints)
{
	vec_for(row, &endpoints->rows) {
		vec_free(&row->costs);
		vec_free(&row->causes);
		vec_free(&row->requests);
	}
	vec_free(&endpoints->rows);
}

void endpoints_list_keys(const struct reading *reading, id_vec *keys)
{
	const struct profile *profile = reading->profile;
	SCOPED(hashmap_free) struct hashmap seen = HASHMAP(u32, bool);

	vec_for(request, &reading->dataset->requests.all) {
		for (u32 at = request->counts ? request->labels : 0; at;
		     at = profile->labels.items[at].rest) {
			u32 key = profile->labels.items[at].key;

			if (keys->len < PROFILE_MAX_LABELS && !hashmap_find(&seen, &key) &&
			    strcmp(profile_string(profile, key), LABEL_ENDPOINT) != 0) {
				hashmap_put(&seen, &key);
				vec_push(keys, key);
			}
		}
	}
}

void endpoints_list_slowest(const struct endpoints *endpoints, size_t limit, id_vec *positions)
{
	id_vec all = {0};

	vec_for(row, &endpoints->rows) {
		size_t count = row->is_quick ? 0 : MIN(row->requests.len, limit);

		vec_append(&all, row->requests.items + row->requests.len - count, count);
	}
	sort_requests(endpoints->reading, &all);
	while (all.len && positions->len < limit)
		vec_push(positions, all.items[--all.len]);
	vec_free(&all);
}

char *activity_describe(const struct profile *profile, struct activity activity)
{
	const char *kind = profile_string(profile, activity.kind);

	if (!activity.kind)
		return mem_string("CPU");
	if (strcmp(kind, WAIT_FOR_GIL) == 0 || strcmp(kind, WAIT_FOR_CPU) == 0)
		return mem_string(*kind == *WAIT_FOR_GIL ? "the GIL" : "a free CPU");
	return waits_describe(profile, activity.kind, activity.peer);
}

const char *queue_name(u8 queue)
{
	static const char *const names[QUEUE_COUNT] = {NULL, "backlog", "worker", "loop", "gil"};

	return names[queue];
}
