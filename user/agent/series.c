#include "agent/series.h"

#include <xxhash.h>

#include "base/text.h"
#include "reading/view.h"

/* Pyroscope's default. Beyond it, it drops the innermost frames, and their callers get the time. */
#define MAX_DEPTH 1000
/* Pyroscope makes a series of each thread too, and by default allows 5,000 in all. */
#define MAX_THREADS 32

/* For each process, the one that stands for it. The caller frees it. */
static u32 *find_series(const struct profile *profile, const label_vec *given)
{
	u32 *series = mem_alloc(profile->processes.len, sizeof(u32));
	SCOPED(hashmap_free) struct hashmap firsts = HASHMAP(XXH128_hash_t, u32);

	for (u32 id = 1; id < profile->processes.len; id++) {
		SCOPED(label_vec_free) label_vec labels = labels_of_process(profile, id, given);
		SCOPED(mem_release) char *text = mem_string("");

		vec_for(label, &labels)
			text_append(&text, "%s=%s\n", label->name, label->value);

		XXH128_hash_t hash = XXH3_128bits(text, strlen(text));
		u32 *first = hashmap_put(&firsts, &hash);

		*first = *first ? *first : id;
		series[id] = *first;
	}
	return series;
}

/* For each thread, what it is sent as. The caller frees it. */
static u32 *find_threads(struct profile *profile, const label_vec *given, bool keeps_threads)
{
	SCOPED(mem_release) u32 *counts = mem_alloc(profile->processes.len, sizeof(u32));
	size_t recorded = profile->threads.len;
	SCOPED(mem_release) u32 *series = find_series(profile, given);
	u32 *threads = mem_alloc(recorded, sizeof(u32));

	vec_for(thread, &profile->threads)
		counts[series[thread->process]]++;
	for (size_t id = 0; id < recorded; id++) {
		struct profile_thread thread = profile->threads.items[id];

		thread.process = series[thread.process];
		if (!keeps_threads || counts[thread.process] > MAX_THREADS)
			thread = (struct profile_thread){.process = thread.process};
		threads[id] = profile_add_thread(profile, thread);
	}
	return threads;
}

static u32 within_depth(struct view *view, u32 stack, id_vec *frames)
{
	struct profile *profile = view->profile;

	profile_unfold(profile, view_stack(view, 0, stack), frames);
	if (frames->len <= MAX_DEPTH)
		return stack;
	stack = 0;
	for (size_t i = 0; i < MAX_DEPTH / 2 - 1; i++)
		stack = profile_add_stack(profile, stack, frames->items[i]);
	stack = profile_add_stack(profile, stack, profile_add_marker(profile, MARKER_TRUNCATED, NULL));
	for (size_t i = frames->len - MAX_DEPTH / 2; i < frames->len; i++)
		stack = profile_add_stack(profile, stack, frames->items[i]);
	return stack;
}

/* A request's labels are sent, and those of a wait are not. */
static u32 of_request(struct profile *profile, u32 labels)
{
	u32 kept = 0;

	for (; labels; labels = profile->labels.items[labels].rest) {
		struct profile_label label = profile->labels.items[labels];
		const char *key = profile_string(profile, label.key);

		if (strcmp(key, LABEL_WAIT) != 0 && strcmp(key, LABEL_PEER) != 0)
			kept = profile_add_label(profile,
			                         (struct profile_label){kept, label.key, label.value});
	}
	return kept;
}

static int by_series(const void *left, const void *right, void *dataset)
{
	int order = COMPARE(series_of(dataset, left), series_of(dataset, right));

	return order ? order : memcmp(left, right, offsetof(struct total, count));
}

void series_gather(struct dataset *dataset, const label_vec *given, bool keeps_threads)
{
	SCOPED(view_free) struct view view;
	size_t count = dataset->totals.len;
	/* Whoever takes the pid away wants fewer series, and a thread's id would bring them back. */
	SCOPED(mem_release)
	u32 *threads = find_threads(&dataset->profile, given, keeps_threads && !labels_has(given, "pid"));
	id_vec frames = {0};

	view_init(&view, &dataset->profile, (struct view_options){.granularity = BY_ADDRESS});
	/* The totals are added again in place: there can only be fewer. */
	hashmap_free(&dataset->total_ids);
	dataset->totals.len = dataset->count = dataset->weight = 0;
	for (size_t i = 0; i < count; i++) {
		struct total total = dataset->totals.items[i];

		dataset_add_total(
		        dataset,
		        (struct total){.thread = threads[total.thread],
		                       .stack = within_depth(&view,
		                                             profile_flatten(&dataset->profile, total.stack,
		                                                             total.role, total.related),
		                                             &frames),
		                       .labels = of_request(&dataset->profile, total.labels),
		                       .count = total.count,
		                       .weight = total.weight});
	}
	hashmap_free(&dataset->total_ids);
	if (count)
		qsort_r(dataset->totals.items, dataset->totals.len, sizeof(struct total), by_series, dataset);
	vec_free(&frames);
}
