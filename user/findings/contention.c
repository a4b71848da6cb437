/* Threads and tasks that keep each other waiting. */
#include "findings/rules.h"
#include "known/code.h"

#define LEAST_HANG (2 * NS_PER_S)
/* A wait that ends this near to the end of the recording was cut short by that. */
#define NEAR_END (300 * NS_PER_MS)
#define MOST_PLACES 3
/* A request that computes for so long keeps the GIL from others for many turns. */
#define LONG_REQUEST (50 * NS_PER_MS)

struct stuck {
	u32 line, wait, peer;
	bool is_lock;
	u64 threads;
};

static bool is_stuck(struct inquiry *q, const struct stall *stall, bool *is_lock)
{
	const char *wait = stall_wait(q->profile, stall);
	u32 marks = evidence_marks(q->evidence, stall->stack);
	u32 pid = profile_process_of(q->profile, stall->thread)->pid;
	u64 end = dataset_start(q->dataset) + dataset_duration(q->dataset);

	*is_lock = strcmp(wait, "lock") == 0 && !(marks & (AWAITS_SIGNAL | IN_EXTENSION));
	if (stall->kind == STALL_GC || stall->cause || stall->duration < MAX(LEAST_HANG, q->duration / 2) ||
	    stall->began + stall->duration + NEAR_END < end || !*wait || marks & IN_STOP ||
	    !inquiry_has(q, stall->thread) ||
	    !origin_is_mine(q->profile, evidence_line(q->evidence, stall->stack)))
		return false;
	if (*is_lock || (marks & IN_CALLBACK && strcmp(wait, "poll") != 0))
		return true;

	/* It may be waiting for a pool that is at work. */
	u64 ran = inquiry_tally(q, (struct choice){.states = RUNS, .despite = IS_EXPLAINED}).time;
	bool is_still = 50 * ran < q->duration;
	bool is_outside = strcmp(wait, "socket") == 0 || strcmp(wait, "disk") == 0;

	if (marks & IN_SERVING && !(marks & IN_POOL && !q->has_requests))
		return is_outside || is_still;
	return is_still && q->profile->threads.items[stall->thread].tid == pid &&
	       (is_outside || (strcmp(wait, "lock") == 0 && !(marks & AWAITS_SIGNAL)));
}

/* One that waits for no lock may hold the one that the others wait for. */
static int likeliest_first(const void *left, const void *right)
{
	const struct stuck *a = left;
	const struct stuck *b = right;

	if (a->is_lock != b->is_lock)
		return COMPARE(a->is_lock, b->is_lock);
	return a->threads != b->threads ? COMPARE(a->threads, b->threads) : COMPARE(a->line, b->line);
}

void rule_hang(struct inquiry *q)
{
	SCOPED(hashmap_free) struct hashmap by_line = HASHMAP(u32, struct stuck);
	VEC(struct stuck) places = {0};
	struct found finding = {.rank = RANK_CAUSE, .is_live = true};
	u64 shortest = UINT64_MAX;
	u64 threads = 0;
	u32 pid = 0;

	vec_for(stall, &q->sequence->stalls.found) {
		bool is_lock;

		if (!is_stuck(q, stall, &is_lock))
			continue;

		u32 line = evidence_line(q->evidence, stall->stack);
		struct stuck *place = hashmap_put(&by_line, &line);

		*place = (struct stuck){line, profile_label(q->profile, stall->labels, LABEL_WAIT),
		                        profile_label(q->profile, stall->labels, LABEL_PEER), is_lock,
		                        place->threads + 1};
		pid = pid ? pid : profile_process_of(q->profile, stall->thread)->pid;
		shortest = MIN(shortest, stall->duration);
		finding.cost += stall->duration;
		threads++;
		inquiry_explain(q, (struct choice){.stack = stall->stack});
	}
	hashmap_for(struct stuck, place, &by_line)
		vec_push(&places, *place);
	if (!places.len)
		return;
	vec_sort(&places, likeliest_first);

	bool is_deadlock = places.len > 1 && places.items->is_lock;
	const char *list = "";

	for (size_t i = 0; i < MIN(places.len, MOST_PLACES); i++)
		list = say(q, "%s%s%s %s", list, i ? "; " : "", say_line(q, places.items[i].line),
		           say_doing(q, places.items[i].wait, places.items[i].peer));
	finding.kind = is_deadlock ? "deadlock" : "hang";
	finding.line = places.items->line;
	inquiry_find(q, finding, say(q, "dump -p %u", pid), "%s: %s %s not moved for at least %s. %s.",
	             is_deadlock ? "It looks like a deadlock" : "It hangs", say_count(q, threads, "thread"),
	             threads == 1 ? "has" : "have", say_time(q, shortest), list);
	vec_free(&places);
}

void rule_lock(struct inquiry *q)
{
	const u32 others = AWAITS_SIGNAL | IN_CHECKOUT;
	struct choice waiting = {IS_WORK, others, .wait = "lock"};
	struct tally waited = inquiry_tally(q, waiting);
	struct tally held = inquiry_holders(q, (struct choice){.without = others});

	/* A wait for a native pool looks the same, and has no holder in Python. */
	if (!held.line || 5 * held.at_line < waited.time || !inquiry_matters(q, waited.time, 30, q->work))
		return;

	struct tally there = inquiry_holders(q, (struct choice){.without = others, .line = held.line});

	inquiry_explain(q, waiting);
	inquiry_find(q, (struct found){"lock", RANK_CAUSE, waited.time, .line = held.line}, "--table holders",
	             "%s holds a lock while it %s. Waiting for locks took %s, most in %s.",
	             say_line(q, held.line), say_doing(q, there.wait, there.peer), say_share(q, waited.time),
	             say_line(q, waited.line));
}

void rule_async_lock(struct inquiry *q)
{
	struct choice waiting = {IS_AWAITED | IN_ASYNC_LOCK | IS_REQUEST, .without = IN_CHECKOUT};
	struct tally waited = inquiry_tally(q, waiting);

	/* Outside requests, a semaphore is how a crawler paces itself. */
	if (!inquiry_matters(q, waited.time, 40, q->work))
		return;
	inquiry_explain(q, waiting);
	inquiry_find(q, (struct found){"lock", RANK_CAUSE, waited.time, .line = waited.line},
	             "--table awaiting", "Requests queue for a lock or a semaphore in %s, which took %s.",
	             say_line(q, waited.line), say_share(q, waited.time));
}

/* My outermost function in the request, the job or the thread; or 0. */
static u32 root_of(const struct profile *profile, u32 stack)
{
	u32 root = 0;

	for (; stack; stack = profile->stacks.items[stack].caller) {
		u32 frame = profile->stacks.items[stack].frame;

		if (known_is(profile, frame, KNOWN_ROUTES) || known_is(profile, frame, KNOWN_SERVES) ||
		    known_is(profile, frame, KNOWN_LOOP))
			break;
		if (origin_is_mine(profile, frame) && !(profile->frames.items[frame].flags & FRAME_PASSES_ON))
			root = profile->frames.items[frame].name;
	}
	return root;
}

struct hog {
	u64 time;
	u64 of_others; /* The part in which the waiter was at another job. */
	u64 at_line;
	u32 line;
};

static struct hog find_hog(struct inquiry *q)
{
	SCOPED(hashmap_free) struct hashmap hogs = HASHMAP(u32, struct hog);
	SCOPED(hashmap_free) struct hashmap lines = HASHMAP(u32[2], u64);
	const struct hashmap *waits = &q->sequence->clues.gil_waits;
	struct hog worst = {0};

	hashmap_for(u64, time, waits) {
		const struct gil_pair *pair = hashmap_key(waits, time);
		u32 root = inquiry_has(q, pair->thread) ? root_of(q->profile, pair->holder) : 0;

		if (!root)
			continue;

		u32 line = evidence_line(q->evidence, pair->holder);
		u64 at_line = *(u64 *)hashmap_put(&lines, (u32[]){root, line}) += *time;
		struct hog *hog = hashmap_put(&hogs, &root);

		hog->time += *time;
		hog->of_others += root_of(q->profile, pair->waiter) != root ? *time : 0;
		hog->line = at_line > hog->at_line ? line : hog->line;
		hog->at_line = MAX(hog->at_line, at_line);
		worst = hog->time > worst.time ? *hog : worst;
	}
	return worst;
}

/* The threads of a busy server wait for one another all the time, and no one of them is to blame. */
void rule_gil(struct inquiry *q)
{
	struct choice waiting = {.states = AWAITS_GIL};
	u64 waited = inquiry_tally(q, waiting).time;
	struct hog hog = find_hog(q);
	struct tally own = inquiry_tally(q, (struct choice){.line = hog.line, .despite = IS_EXPLAINED});
	u64 in_requests =
	        inquiry_tally(q, (struct choice){IS_REQUEST, .line = hog.line, .despite = IS_EXPLAINED}).time;
	const struct endpoint *row = 2 * in_requests > own.time ? inquiry_endpoint(q, own.endpoint) : NULL;
	u64 of_victims = q->work - MIN(own.time, q->work);
	bool has_victims = (!row || row->cpu >= LONG_REQUEST) && (row || 2 * in_requests <= own.time) &&
	                   inquiry_matters(q, MIN(hog.of_others, waited), 30, of_victims);

	if (!hog.line || 2 * hog.time < waited ||
	    inquiry_is_explained(q, (struct choice){.line = hog.line}) ||
	    (!has_victims && (q->has_requests || !inquiry_matters(q, waited, 35, q->work))))
		return;
	inquiry_explain(q, waiting);
	inquiry_find(q, (struct found){"gil", RANK_CAUSE, waited, .line = hog.line}, "--mode gil-wait",
	             "%s holds the GIL, and %s waited %s for it in %s.%s", say_line(q, hog.line),
	             has_victims ? "other threads" : "threads that do the same", say_time(q, waited),
	             say_time(q, q->duration), has_victims ? "" : " Only one of them can compute at a time.");
}
