/* Waits for what lies outside the program. */
#include "findings/rules.h"

#define SLOW_REPLY (50 * NS_PER_MS)
#define SLOW_WAIT (100 * NS_PER_MS)
#define MANY_TRIPS 20
#define QUICK_REPLY (10 * NS_PER_MS)
#define MANY_A_SECOND 100

/* Of each request, on average. */
static struct endpoint_cost cost_of_peer(const struct endpoint *row, u32 peer)
{
	for (size_t i = 0; row && i < row->costs.len; i++)
		if (row->costs.items[i].on.peer == peer)
			return row->costs.items[i];
	return (struct endpoint_cost){0};
}

/* How long one wait lasts, or 0. A reply may come in many parts, and the awaits of tasks are not counted. */
static u64 time_of_each(const struct inquiry *q, struct tally tally)
{
	const struct endpoint *row = inquiry_endpoint(q, tally.endpoint);
	struct endpoint_cost cost = tally.peer ? cost_of_peer(row, tally.peer) : (struct endpoint_cost){0};

	u64 of_wait = tally.waits > 1 ? tally.time / tally.waits : 0;

	if (cost.trips >= 0.5)
		return MAX((u64)(cost.time / cost.trips), of_wait);
	return of_wait ? of_wait : row && row->count ? MIN(tally.time / row->count, (u64)row->mean) : 0;
}

/* What the chosen time comes to in each request of the endpoint that has most of it; or 0. */
static u64 time_a_request(const struct inquiry *q, struct choice choice, const struct endpoint **row)
{
	choice.endpoint = inquiry_tally(q, choice).endpoint;
	*row = inquiry_endpoint(q, choice.endpoint);
	if (!*row || !(*row)->count)
		return 0;

	/* Shares, since requests that had not ended are in the time but not in the count. */
	u64 all = inquiry_tally(
	                  q, (struct choice){IS_WORK, .endpoint = choice.endpoint, .despite = IS_EXPLAINED})
	                  .time;

	return (u64)((*row)->mean * MIN(percent_of(inquiry_tally(q, choice).time, all), 100) / 100);
}

void rule_slow_peer(struct inquiry *q)
{
	struct choice waiting = {IS_WORK, .states = SLEEPS, .wait = "socket"};

	waiting.peer = inquiry_tally(q, waiting).peer;
	waiting.line = inquiry_tally(q, waiting).line;

	struct tally waited = inquiry_tally(q, waiting);
	const struct endpoint *row;
	u64 each = time_a_request(q, waiting, &row);

	if (!waiting.peer || time_of_each(q, waited) < SLOW_REPLY ||
	    !inquiry_matters(q, waited.time, 30, q->work))
		return;
	inquiry_explain(q, waiting);
	inquiry_find(
	        q, (struct found){"slow_peer", RANK_CAUSE, waited.time, .line = waited.line},
	        "--table waits,requests", "%s is slow to answer: %s waits for it for %s %s. That took %s.",
	        profile_string(q->profile, waited.peer), say_line(q, waited.line),
	        say_time(q, each ? each : time_of_each(q, waited)),
	        each ? say(q, "of each request to %s", profile_string(q->profile, row->name)) : "at a time",
	        say_share(q, waited.time));
}

/* Any other long wait of requests: a sleep, a child process, the disk, or an await whose peer is not known.
 */
void rule_slow_wait(struct inquiry *q)
{
	struct choice waiting = {IS_WORK | (q->has_requests ? IS_REQUEST : 0), .states = SLEEPS,
	                         .wait = q->has_requests ? NULL : "disk"};

	waiting.line = inquiry_tally(q, waiting).line;

	struct tally waited = inquiry_tally(q, waiting);
	const struct endpoint *row;
	u64 each = time_a_request(q, waiting, &row);

	if (!waited.line || (q->has_requests && each < SLOW_WAIT) ||
	    !inquiry_matters(q, waited.time, 50, q->work))
		return;
	inquiry_explain(q, waiting);
	inquiry_find(q, (struct found){"slow_wait", RANK_CAUSE, waited.time, .line = waited.line},
	             waited.waits ? "--table waits" : "--table awaiting", "%s %s%s, which is %s.",
	             say_line(q, waited.line),
	             waited.wait ? say_doing(q, waited.wait, waited.peer) : "awaits",
	             each ? say(q, " for %s of each request to %s", say_time(q, each),
	                        profile_string(q->profile, row->name))
	                  : "",
	             say_share(q, waited.time));
}

static void find_loop(struct inquiry *q, struct choice asking, const char *how_often)
{
	u32 line = inquiry_tally(q, (struct choice){IS_WORK, .states = SLEEPS, .peer = asking.peer,
	                                            .endpoint = asking.endpoint})
	                   .line;
	/* Most of a quick query's time is the library's, at the same line. */
	struct choice there = {IS_WORK, .endpoint = asking.endpoint};

	there.line = line ? line : inquiry_tally(q, there).line;

	u64 time = inquiry_tally(q, there).time;

	if (!origin_is_mine(q->profile, there.line) || !inquiry_matters(q, time, 25, q->work))
		return;
	inquiry_explain(q, there);
	inquiry_find(q, (struct found){"query_loop", RANK_CAUSE, time, .line = there.line},
	             say_annotate(q, there.line), "%s makes a query in a loop: %s to %s. That took %s.",
	             say_line(q, there.line), how_often, profile_string(q->profile, asking.peer),
	             say_share(q, time));
}

void rule_query_loop(struct inquiry *q)
{
	vec_for(row, &q->evidence->endpoints.rows)
		vec_for(cost, &row->costs)
			if (cost->trips >= MANY_TRIPS && inquiry_serves(q, row))
				find_loop(q, (struct choice){.peer = cost->on.peer, .endpoint = row->name},
				          say(q, "each request to %s makes about %.0f round trips",
				              profile_string(q->profile, row->name), cost->trips));

	struct choice asking = {IS_WORK, .wait = "socket"};

	asking.line = inquiry_tally(q, asking).line;

	struct tally asked = inquiry_tally(q, asking);
	double rate = (double)asked.waits * NS_PER_S / (double)q->duration;
	/* A server of the user's own waits as often, for its clients. */
	bool is_client = asked.peer && !strstr(profile_string(q->profile, asked.peer), "a client of");

	if (!q->has_requests && is_client && rate >= MANY_A_SECOND && asked.time < asked.waits * QUICK_REPLY)
		find_loop(q, (struct choice){.peer = asked.peer},
		          say(q, "it waits for %.0f replies a second, each to a call", rate));
}

/* SQLite has no socket to count round trips on. */
void rule_lazy_loads(struct inquiry *q)
{
	struct choice loading = {.with = IS_WORK | IN_LAZY_LOAD};
	struct tally tally = inquiry_tally(q, loading);

	if (!inquiry_matters(q, tally.time, 40, q->work))
		return;
	inquiry_explain(q, loading);
	inquiry_find(q, (struct found){"query_loop", RANK_CAUSE, tally.time, .line = tally.line},
	             say_annotate(q, tally.line),
	             "%s reads attributes that each load a row by a query of its own. That took %s.",
	             say_line(q, tally.line), say_share(q, tally.time));
}
