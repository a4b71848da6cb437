#include "dataset/requests.h"

#include <fnmatch.h>
#include <inttypes.h>

/* The recorder gives notice of a request within a few seconds, and again each time that its age doubles. */
#define LONGEST_HOLD (10 * NS_PER_S)
#define LAST_CLASS 60

/* What an id stands for: another id, an entry of `all` (plus one), or with neither, nothing. */
struct meaning {
	u32 whole;
	u32 position;
};

void requests_free(struct requests *requests)
{
	vec_free(&requests->all);
	vec_free(&requests->parts);
	vec_free(&requests->trips);
	vec_free(&requests->held);
	hashmap_free(&requests->ids);
}

static u64 key_of(const struct profile *profile, const struct sample *sample, u32 id)
{
	return (u64)profile->processes.items[profile->threads.items[sample->thread].process].pid << 32 | id;
}

static bool is_wanted(const struct profile *profile, const struct sample *sample,
                      const struct request_filter *filter)
{
	const char *equals = filter->endpoint ? strchr(filter->endpoint, '=') : NULL;

	if (sample->weight < filter->slower_than || !filter->endpoint)
		return sample->weight >= filter->slower_than;

	SCOPED(mem_release)
	char *key = equals ? mem_copy(filter->endpoint, (size_t)(equals - filter->endpoint))
	                   : mem_string(LABEL_ENDPOINT);
	const char *pattern = equals ? equals + 1 : filter->endpoint;
	u32 value = profile_label(profile, sample->labels, key);

	return value && (strcmp(pattern, profile_string(profile, value)) == 0 ||
	                 fnmatch(pattern, profile_string(profile, value), FNM_NOESCAPE) == 0);
}

struct request *requests_add(struct requests *requests, const struct profile *profile,
                             const struct sample *sample, const struct request_filter *filter)
{
	const struct request_facts *facts = sample->facts;

	if (!requests->are_recorded)
		requests->ids = HASHMAP(u64, struct meaning);
	requests->are_recorded = true;

	struct meaning *meaning =
	        sample->request
	                ? hashmap_put(&requests->ids, &(u64){key_of(profile, sample, sample->request)})
	                : &(struct meaning){0};

	meaning->whole = facts->whole;
	if (facts->kind >= REQUEST_PIECE) {
		if (meaning->position)
			requests->all.items[meaning->position - 1].counts = false;
		meaning->position = 0;
		return NULL;
	}
	if (!meaning->position)
		meaning->position = (u32)requests->all.len + 1;
	vec_cover(&requests->all, meaning->position - 1);
	requests->all.items[meaning->position - 1] =
	        (struct request){sample->time,
	                         sample->weight,
	                         facts->queued,
	                         facts->trace,
	                         sample->thread,
	                         profile->stacks.items[sample->stack].frame,
	                         sample->labels,
	                         sample->waits,
	                         facts->kind,
	                         facts->queue,
	                         sample->is_measured,
	                         facts->shares_thread,
	                         is_wanted(profile, sample, filter),
	                         true};
	return &requests->all.items[meaning->position - 1];
}

static const struct meaning *meaning_of(const struct requests *requests, const struct profile *profile,
                                        const struct sample *sample)
{
	if (!sample->request || !requests->ids.len)
		return NULL;

	const struct meaning *meaning =
	        hashmap_find(&requests->ids, &(u64){key_of(profile, sample, sample->request)});

	return meaning && meaning->whole
	               ? hashmap_find(&requests->ids, &(u64){key_of(profile, sample, meaning->whole)})
	               : meaning;
}

struct request *requests_find(const struct requests *requests, const struct profile *profile,
                              const struct sample *sample)
{
	const struct meaning *meaning = meaning_of(requests, profile, sample);

	return meaning && meaning->position ? &requests->all.items[meaning->position - 1] : NULL;
}

/* Takes the text. */
static u32 add_label(struct profile *profile, u32 rest, const char *key, char *text)
{
	SCOPED(mem_release) char *value = text;
	struct profile_label label = {rest, .key = profile_add_string(profile, key)};

	label.value = profile_add_string(profile, value);
	return profile_add_label(profile, label);
}

u32 requests_label(struct profile *profile, const struct request *request, u32 labels,
                   enum request_detail detail)
{
	const struct trace_ids *trace = &request->trace;
	size_t count = 2;

	for (u32 at = labels; at; at = profile->labels.items[at].rest)
		count++;
	if (count > PROFILE_MAX_LABELS)
		return labels;
	for (u32 at = request->labels; at && count++ < PROFILE_MAX_LABELS;
	     at = profile->labels.items[at].rest)
		labels = profile_add_label(profile,
		                           (struct profile_label){labels, profile->labels.items[at].key,
		                                                  profile->labels.items[at].value});
	if (detail == DETAIL_LATENCY)
		return add_label(profile, labels, LABEL_LATENCY,
		                 mem_format("%u", request_latency_class(request->duration)));
	if (detail != DETAIL_TRACE || !trace_is_known(trace))
		return labels;
	labels = add_label(profile, labels, LABEL_TRACE, trace_text(trace));
	return add_label(profile, labels, LABEL_SPAN, mem_format("%016" PRIx64, trace->span));
}

bool requests_hold(struct requests *requests, const struct sample *sample)
{
	if (!sample->request && requests->released == requests->held.len)
		return false;
	requests->newest = MAX(requests->newest, sample->time);
	vec_push(&requests->held, *sample);
	return true;
}

const struct sample *requests_release(struct requests *requests, const struct profile *profile,
                                      const struct request_filter *filter, bool at_end)
{
	if (requests->released > requests->held.len / 2 && requests->held.items) {
		requests->held.len -= requests->released;
		memmove(requests->held.items, requests->held.items + requests->released,
		        requests->held.len * sizeof(struct sample));
		requests->released = 0;
	}
	if (!requests->held.items || requests->released == requests->held.len)
		return NULL;

	const struct sample *oldest = &requests->held.items[requests->released];
	const struct request *request = requests_find(requests, profile, oldest);
	bool is_known = request ? request->kind != REQUEST_GOES_ON || request->duration >= filter->slower_than
	                        : !oldest->request || meaning_of(requests, profile, oldest);

	if (!is_known && !at_end && requests->newest - oldest->time < LONGEST_HOLD + 2 * filter->slower_than)
		return NULL;
	requests->released++;
	return oldest;
}

u64 request_class_start(u32 latency_class)
{
	return latency_class ? (latency_class % 2 ? QUICK_REQUEST : QUICK_REQUEST * 7 / 5)
	                               << (latency_class - 1) / 2
	                     : 0;
}

u32 request_latency_class(u64 duration)
{
	u32 found = 0;

	while (found < LAST_CLASS && request_class_start(found + 1) <= duration)
		found++;
	return found;
}
