#include "diff/diff_requests.h"

#include <math.h>

/* A smaller change of a latency or of the round trips is not called one, however sure it is. */
#define LEAST_CHANGE 0.2
#define LEAST_TIME NS_PER_MS
#define DEVIATIONS 4
#define FEWEST_REQUESTS 5
#define MOST_SENTENCES 3

static bool is_same(const struct diff *diff, const struct endpoint *before, const struct endpoint *after)
{
	const struct profile *a = diff->before->profile;
	const struct profile *b = diff->after->profile;

	/* Each release may be deployed to a directory of its own. */
	return strcmp(profile_string(a, before->name), profile_string(b, after->name)) == 0 &&
	       strcmp(text_basename(profile_string(a, a->frames.items[before->frame].file)),
	              text_basename(profile_string(b, b->frames.items[after->frame].file))) == 0;
}

static double trips_of(const struct endpoint *row)
{
	double trips = 0;

	vec_for(cost, &row->costs)
		trips += cost->trips;
	return trips;
}

static enum diff_verdict judge(double before, double after, double margin)
{
	if (fabs(after - before) <= MAX(margin, LEAST_CHANGE * MIN(before, after)))
		return VERDICT_NOISE;
	return after > before ? VERDICT_SLOWER : VERDICT_FASTER;
}

static struct endpoint_change compare(const struct endpoint *before, const struct endpoint *after)
{
	struct endpoint_change change = {
	        before, after, {trips_of(before), trips_of(after)}, VERDICT_NOISE, VERDICT_NOISE};

	if (MIN(before->count, after->count) < FEWEST_REQUESTS || before->is_quick)
		return change;

	double error = sqrt(before->deviation * before->deviation / (double)before->count +
	                    after->deviation * after->deviation / (double)after->count);

	change.verdict = judge(before->mean, after->mean, MAX(DEVIATIONS * error, LEAST_TIME));
	change.trips_verdict = judge(change.trips[0], change.trips[1], 0.9);
	change.verdict = change.verdict == VERDICT_NOISE ? change.trips_verdict : change.verdict;
	return change;
}

static double impact_of(const struct endpoint_change *change)
{
	return fabs(change->after->mean - change->before->mean) * (double)change->after->count;
}

static int by_importance(const void *left, const void *right)
{
	const struct endpoint_change *a = left;
	const struct endpoint_change *b = right;

	return a->verdict != b->verdict ? COMPARE(a->verdict, b->verdict)
	                                : COMPARE(impact_of(b), impact_of(a));
}

/* What one request cost before. It weighs the endpoint in the traffic. */
static double cost_of(const struct endpoint *row)
{
	return (double)row->total / (double)MAX(row->count + row->unfinished, 1);
}

void diff_requests_compare(struct diff *diff)
{
	double work[2] = {0};

	endpoints_init(&diff->endpoints[0], diff->before, LABEL_ENDPOINT);
	endpoints_init(&diff->endpoints[1], diff->after, LABEL_ENDPOINT);
	vec_for(before, &diff->endpoints[0].rows) {
		vec_for(after, &diff->endpoints[1].rows) {
			if (!before->count || !after->count || !is_same(diff, before, after))
				continue;
			vec_push(&diff->endpoint_changes, compare(before, after));
			work[0] += (double)before->count * cost_of(before);
			work[1] += (double)after->count * cost_of(before);
			break;
		}
	}
	vec_sort(&diff->endpoint_changes, by_importance);
	if (work[1] <= 0 || diff->options.scaling != SCALE_AUTO)
		return;
	diff->traffic_scale = work[0] / work[1];
	vec_for(change, &diff->endpoint_changes)
		diff->mix_differs |=
		        judge((double)change->before->count,
		              (double)change->after->count * diff->traffic_scale, 0) != VERDICT_NOISE &&
		        (double)change->before->count * cost_of(change->before) > work[0] / 20;
	diff->mix_differs |=
	        diff->endpoint_changes.len < MAX(diff->endpoints[0].rows.len, diff->endpoints[1].rows.len);
}

void diff_requests_free(struct diff *diff)
{
	endpoints_free(&diff->endpoints[0]);
	endpoints_free(&diff->endpoints[1]);
	vec_free(&diff->endpoint_changes);
}

void diff_requests_discount(struct diff *diff)
{
	bool is_seen[VERDICT_NOISE + 1] = {0};

	vec_for(change, &diff->endpoint_changes)
		is_seen[change->verdict] = true;
	vec_for(row, &diff->rows)
		for (enum diff_measure measure = 0; diff->mix_differs && measure < MEASURE_COUNT; measure++)
			if (!is_seen[diff_change_of(row, measure)->verdict])
				diff_change_of(row, measure)->verdict = VERDICT_NOISE;
}

static char *describe_change(const struct diff *diff, const struct endpoint_change *change)
{
	SCOPED(mem_release) char *from = time_text((u64)change->before->mean);
	SCOPED(mem_release) char *to = time_text((u64)change->after->mean);
	char *text = mem_format("%s: each request to %s went from %s to %s",
	                        change->verdict == VERDICT_SLOWER ? "Slower" : "Faster",
	                        profile_string(diff->after->profile, change->after->name), from, to);
	const struct endpoint *busier = change->trips[1] > change->trips[0] ? change->after : change->before;
	const struct endpoint_cost *peer = busier->costs.items;

	vec_for(cost, &busier->costs)
		peer = cost->trips > peer->trips ? cost : peer;
	if (change->trips_verdict != VERDICT_NOISE && peer)
		text_append(&text, ", and from %.0f to %.0f round trips, mostly to %s", change->trips[0],
		            change->trips[1],
		            profile_string((busier == change->after ? diff->after : diff->before)->profile,
		                           peer->on.peer));
	return text;
}

void diff_requests_describe(const struct diff *diff, text_vec *sentences)
{
	size_t first = sentences->len;
	double rates[2];
	size_t named[2] = {0};

	for (size_t i = 0; i < COUNT(rates); i++)
		rates[i] = (double)diff->endpoints[i].count * NS_PER_S /
		           (double)dataset_covered(diff->endpoints[i].reading->dataset);
	vec_for(change, &diff->endpoint_changes)
		if (change->verdict != VERDICT_NOISE && sentences->len < first + MOST_SENTENCES)
			vec_push(sentences, describe_change(diff, change));
	for (size_t i = 0; i < COUNT(named); i++)
		vec_for(row, &diff->endpoints[i].rows)
			named[i] += row->frame != 0;

	bool has_other_mix = diff->mix_differs && MAX(named[0], named[1]) > 1;

	vec_push(sentences, mem_format("%sTraffic went from %.1f to %.1f requests a second%s",
	                               sentences->len == first ? "No endpoint has changed. " : "", rates[0],
	                               rates[1], has_other_mix ? ", with another mix of endpoints" : ""));
}
