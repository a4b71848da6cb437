/* Work that waits for its turn. */
#include "findings/rules.h"

/* On average a request must queue this long, and for as long as it then takes. */
#define LEAST_QUEUE (50 * NS_PER_MS)
#define FEWEST_REQUESTS 5
/* So many connections for each worker are a queue, where the time in it is not known. */
#define BACKLOG_A_WORKER 4

struct line_up {
	u64 count, took;
	u64 queued[QUEUE_COUNT];
	size_t workers;
};

static struct line_up line_up_of(const struct inquiry *q)
{
	SCOPED(hashmap_free) struct hashmap threads = HASHMAP(u32, bool);
	struct line_up sum = {0};

	vec_for(request, &q->dataset->requests.all) {
		if (!request->counts || request->count != 1 || !inquiry_has(q, request->thread))
			continue;
		sum.count++;
		sum.took += request->duration;
		sum.queued[request->queue] += request->queued;
		if (!request->shares_thread)
			hashmap_put(&threads, &q->profile->threads.items[request->thread].tid);
	}
	sum.workers = threads.len;
	return sum;
}

/* "most in checkout (shop.py:63), which waits for 10.0.0.1:5432". */
static const char *say_mostly(const struct inquiry *q, struct choice choice, u32 *line)
{
	choice.line = *line = inquiry_tally(q, choice).line;

	struct tally there = inquiry_tally(q, choice);

	return say(q, "most in %s, which %s", say_line(q, *line),
	           !there.wait && inquiry_tally(q, (struct choice){IS_AWAITED, .line = *line,
	                                                           .despite = IS_EXPLAINED})
	                                           .time > there.time / 2
	                   ? "awaits"
	                   : say_doing(q, there.wait, there.peer));
}

void rule_busy_workers(struct inquiry *q)
{
	struct line_up sum = line_up_of(q);
	u64 queued = sum.queued[QUEUE_BACKLOG] + sum.queued[QUEUE_WORKER] + sum.queued[QUEUE_LOOP];
	u64 backlog = q->dataset->requests.backlog;
	double busy = percent_of(sum.took, sum.workers * q->duration);
	bool is_timed = queued >= MAX(sum.took, sum.count * LEAST_QUEUE);
	struct found finding = {"busy_workers", RANK_EFFECT, .cost = queued};

	if (sum.count < FEWEST_REQUESTS || !q->has_requests || (sum.workers && busy < (is_timed ? 40 : 70)) ||
	    !(is_timed ||
	      (!queued && sum.workers && busy >= 90 && backlog >= BACKLOG_A_WORKER * sum.workers)))
		return;

	const char *mostly =
	        say_mostly(q, (struct choice){IS_REQUEST | IS_WORK, .despite = IS_EXPLAINED}, &finding.line);

	inquiry_find(q, finding, "--table requests", "%s, so %s. Each then takes %s, %s.",
	             !sum.workers       ? "The event loop cannot keep up"
	             : sum.workers == 1 ? "The one worker is always busy"
	                                : say(q, "All %zu workers are busy", sum.workers),
	             is_timed ? say(q, "requests queue for %s", say_time(q, queued / sum.count))
	                      : say(q, "up to %s wait to be accepted", say_count(q, backlog, "connection")),
	             say_time(q, sum.took / sum.count), mostly);
}

void rule_full_pool(struct inquiry *q)
{
	struct choice waiting = {IN_CHECKOUT, .states = SLEEPS};
	struct tally waited = inquiry_tally(q, waiting);
	/* Making a new connection is no wait for the pool. */
	u64 time = waited.time - inquiry_tally(q, (struct choice){IN_CHECKOUT, .wait = "socket"}).time;
	struct tally held = inquiry_holders(q, (struct choice){.with = IN_CHECKOUT});

	if (!inquiry_matters(q, time, 35, q->work))
		return;
	inquiry_explain(q, waiting);

	struct tally there = inquiry_holders(q, (struct choice){IN_CHECKOUT, .line = held.line});

	inquiry_find(
	        q, (struct found){"full_pool", RANK_CAUSE, time, .line = held.line ? held.line : waited.line},
	        held.line ? "--table holders" : say_annotate(q, waited.line),
	        "A pool of connections is full: %s went to waiting for one, in %s.%s", say_share(q, time),
	        say_line(q, waited.line),
	        held.line ? say(q, " They are held by %s, which %s meanwhile.", say_line(q, held.line),
	                        say_doing(q, there.wait, there.peer))
	                  : "");
}

/* Tasks await their jobs for longer than the threads work on them. */
void rule_full_threads(struct inquiry *q)
{
	struct choice jobs = {IN_POOL, IN_CHILD | IS_AWAITED, .despite = IS_EXPLAINED};
	u64 awaited = inquiry_tally(q, (struct choice){.with = IS_AWAITED | AWAITS_THREAD}).time;
	u64 worked = inquiry_tally(q, jobs).time;
	u64 queued = awaited - MIN(worked, awaited);
	/* Tasks also wait while their loop is late, and then the threads have time to spare. */
	u64 idle = inquiry_tally(q, (struct choice){IN_POOL | IS_IDLE, IN_CHILD, .despite = IS_IDLE}).time;
	struct found finding = {"full_threads", RANK_CAUSE, .cost = queued};

	if (worked < q->duration / 2 || queued < MAX(worked / 2, 2 * q->duration) || 4 * idle > worked)
		return;

	const char *mostly = say_mostly(q, jobs, &finding.line);

	inquiry_find(q, finding, say_annotate(q, finding.line),
	             "A pool of threads is full: %.0f tasks at a time wait for one of its %.0f. Those are "
	             "busy, %s.",
	             (double)queued / (double)q->duration, (double)(worked + idle) / (double)q->duration,
	             mostly);
	inquiry_explain(q, jobs);
}
