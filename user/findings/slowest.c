/* Requests that take far longer than the others, or than any should. */
#include "findings/rules.h"

#define TIMES_USUAL 5
#define LEAST_EXTRA (100 * NS_PER_MS)
/* One alone may have met a pause of the whole host. */
#define FEWEST_SLOW 2
#define LONG_REQUEST NS_PER_S

static bool is_named_already(const struct inquiry *q, u32 line)
{
	vec_for(finding, q->findings)
		if (finding->line == line)
			return true;
	return false;
}

static bool is_held_up(const struct inquiry *q, const struct slow_cause *cause)
{
	const char *on = profile_string(q->profile, cause->on.kind);

	return strcmp(on, WAIT_FOR_CPU) == 0 || strcmp(on, WAIT_FOR_GIL) == 0;
}

/* The line that has half of the slow requests' extra time, or NULL. One that computes is also held up for
 * longer. */
static const struct slow_cause *main_cause(const struct inquiry *q, const struct endpoint *row)
{
	const struct slow_cause *found = NULL;
	double all = row->slow_mean - row->usual_mean;
	double there = 0;

	vec_for(cause, &row->causes)
		found = found || is_held_up(q, cause) ? found : cause;
	vec_for(cause, &row->causes)
		there += found && cause->line == found->line ? cause->extra : 0;
	return found && 5 * found->extra >= all && 2 * there >= all ? found : NULL;
}

void rule_slow_requests(struct inquiry *q)
{
	vec_for(row, &q->evidence->endpoints.rows) {
		const struct slow_cause *cause = main_cause(q, row);
		u64 usual = (u64)row->usual_mean;
		u64 extra = 0;
		u64 count = 0;

		if (!cause || !inquiry_serves(q, row))
			continue;
		vec_for(position, &row->requests) {
			const struct request *request = &q->dataset->requests.all.items[*position];
			bool is_slow = request->count &&
			               request->duration >= MAX(TIMES_USUAL * usual, usual + LEAST_EXTRA);

			count += is_slow;
			extra += is_slow ? request->duration - usual : 0;
		}

		if (count < FEWEST_SLOW || !inquiry_matters(q, extra, 10, row->total) ||
		    !origin_is_mine(q->profile, cause->line) || is_named_already(q, cause->line) ||
		    inquiry_is_explained(q, (struct choice){.endpoint = row->name, .line = cause->line}))
			continue;
		inquiry_find(q, (struct found){"slow_requests", RANK_EFFECT, extra, .line = cause->line},
		             "--table requests",
		             "%s to %s took %s each, where %s is usual. The extra time went to %s, which %s.",
		             say_count(q, count, "request"), profile_string(q->profile, row->name),
		             say_time(q, usual + extra / count), say_time(q, usual), say_line(q, cause->line),
		             say_doing(q, cause->on.kind, cause->on.peer));
	}
}

/* One that waits so long may be a stream or a long poll, but one that computes so long is not. */
void rule_long_requests(struct inquiry *q)
{
	vec_for(row, &q->evidence->endpoints.rows) {
		struct choice computing = {IS_WORK, .states = COMPUTES, .endpoint = row->name};
		u64 typical = row->count ? row->median : row->longest;
		struct tally tally = typical >= LONG_REQUEST && inquiry_serves(q, row)
		                             ? inquiry_tally(q, computing)
		                             : (struct tally){0};

		if (!inquiry_matters(q, tally.time, 50, row->total) || is_named_already(q, tally.line))
			continue;
		inquiry_explain(q, computing);
		inquiry_find(q, (struct found){"slow_requests", RANK_CAUSE, tally.time, .line = tally.line},
		             say_annotate(q, tally.line),
		             "A request or job of %s computes for %s%s, most in %s.",
		             profile_string(q->profile, row->name), row->count ? "" : "over ",
		             say_time(q, typical), say_line(q, tally.line));
	}
}
