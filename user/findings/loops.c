/* Loops that are kept from their work: an event loop, a training loop, and a pool's last worker. */
#include "findings/rules.h"

/* A busy loop is long in getting back to its poll too, from many short callbacks. */
#define LONG_CALLBACK (25 * NS_PER_MS)
/* Less will do where one function is most of the loop's work. */
#define DOMINANT_CALLBACK (5 * NS_PER_MS)
#define LONG_STALL (200 * NS_PER_MS)

static bool has_others(const struct inquiry *q, u64 blocked)
{
	return q->has_requests ||
	       2 * inquiry_tally(q, (struct choice){IS_AWAITED, .despite = IS_EXPLAINED}).time >= blocked;
}

static bool find_blocking_call(struct inquiry *q)
{
	struct choice blocking = {IN_CALLBACK, IS_AWAITED, .states = SLEEPS};

	blocking.line = inquiry_tally(q, blocking).line;

	struct tally tally = inquiry_tally(q, blocking);

	if (!origin_is_mine(q->profile, tally.line) || !inquiry_matters(q, tally.time, 10, q->duration) ||
	    !has_others(q, tally.time))
		return false;
	inquiry_explain(q, blocking);
	/* The tasks that it holds up only seem to wait for other things. */
	inquiry_explain(q, (struct choice){.with = IS_AWAITED});
	inquiry_find(q, (struct found){"blocked_loop", RANK_CAUSE, tally.time, .line = tally.line},
	             "--table waits",
	             "%s %s on the event loop's thread, where no other task can run meanwhile. That took %s "
	             "of %s.",
	             say_line(q, tally.line), say_doing(q, tally.wait, tally.peer), say_time(q, tally.time),
	             say_time(q, q->duration));
	return true;
}

struct stall_sum {
	u32 line;
	u64 time, longest, count;
};

/* By function. The line is that of its longest. */
static struct stall_sum worst_stalls(struct inquiry *q)
{
	SCOPED(hashmap_free) struct hashmap sums = HASHMAP(u32, struct stall_sum);
	struct stall_sum worst = {0};

	vec_for(stall, &q->sequence->stalls.found) {
		u32 line = evidence_line(q->evidence, stall->stack);

		if (stall->kind != STALL_LOOP || stall->cause || *stall_wait(q->profile, stall) ||
		    !inquiry_has(q, stall->thread) || !origin_is_mine(q->profile, line) ||
		    evidence_marks(q->evidence, stall->stack) & IN_GC)
			continue;

		struct stall_sum *sum = hashmap_put(&sums, &q->profile->frames.items[line].name);

		*sum = (struct stall_sum){sum->count ? sum->line : line, sum->time + stall->duration,
		                          MAX(sum->longest, stall->duration), sum->count + 1};
		worst = sum->time > worst.time ? *sum : worst;
	}
	return worst;
}

void rule_blocked_loop(struct inquiry *q)
{
	struct stall_sum stalls = find_blocking_call(q) ? (struct stall_sum){0} : worst_stalls(q);
	struct choice computing = {IN_CALLBACK, IS_AWAITED, COMPUTES, .function = stalls.line};

	if (!stalls.line || !inquiry_matters(q, stalls.time, 5, q->duration) || !has_others(q, stalls.time))
		return;

	struct tally tally = inquiry_tally(q, computing);
	const struct endpoint *row = inquiry_endpoint(q, tally.endpoint);
	u64 busy = inquiry_tally(q, (struct choice){IN_LOOP, IS_AWAITED, COMPUTES, .despite = IS_EXPLAINED})
	                   .time;
	u64 least = percent_of(tally.time, busy) >= 60 ? DOMINANT_CALLBACK : LONG_CALLBACK;
	bool is_long = row ? row->cpu >= (double)least : q->has_requests;

	if (2 * tally.time < stalls.time ||
	    !(is_long || (stalls.longest >= LONG_STALL && percent_of(busy, q->duration) < 70)))
		return;
	inquiry_explain(q, computing);
	inquiry_explain(q, (struct choice){.with = IS_AWAITED});
	inquiry_find(
	        q, (struct found){"blocked_loop", RANK_CAUSE, stalls.time, .line = tally.line}, "--stalls",
	        "%s computes on the event loop's thread, where no other task can run meanwhile. It held the "
	        "loop up %s, "
	        "for up to %s.",
	        say_line(q, tally.line), say_count(q, stalls.count, "time"), say_time(q, stalls.longest));
}

void rule_starved_loop(struct inquiry *q)
{
	struct choice loading = {IN_LOADER, .without = IN_LOADER_WORKER};
	struct choice in_workers = {.with = IN_LOADER_WORKER};
	struct tally waited = inquiry_tally(q, loading);
	struct tally workers = inquiry_tally(q, in_workers);
	SCOPED(hashmap_free) struct hashmap loaders = HASHMAP(u32, bool);
	SCOPED(hashmap_free) struct hashmap loops = HASHMAP(u32, bool);

	vec_for(slice, &q->slices)
		if (slice->marks & (IN_LOADER | IN_LOADER_WORKER))
			hashmap_put(slice->marks & IN_LOADER_WORKER ? &loaders : &loops,
			            &q->profile->threads.items[slice->thread].tid);

	/* Handing a batch over takes a good part of a very short step. */
	bool have_time = percent_of(workers.time, loaders.len * q->duration) < 60 && loaders.len;
	u32 line = workers.line && !have_time ? workers.line : waited.line;

	if (!inquiry_matters(q, waited.time, have_time ? 70 : 40, loops.len * q->duration))
		return;
	inquiry_explain(q, loading);
	inquiry_explain(q, in_workers);
	inquiry_find(q, (struct found){"starved_loop", RANK_CAUSE, waited.time, .line = line},
	             say_annotate(q, line),
	             "The training loop waits for its next batch %.0f%% of the time. %s most in %s.",
	             percent_of(waited.time, loops.len * q->duration),
	             have_time      ? "Its workers have time to spare, so that goes to handing batches over,"
	             : workers.time ? "The DataLoader's workers are busy,"
	                            : "It loads the data itself,",
	             say_line(q, line));
}

void rule_straggler(struct inquiry *q)
{
	SCOPED(hashmap_free) struct hashmap workers = HASHMAP(u32, u64);
	u64 most = 0;
	u64 next = 0;
	u32 pid = 0;

	vec_for(slice, &q->slices)
		if (slice->marks & IN_POOL && slice->marks & IN_CHILD && !(slice->marks & IN_LOADER_WORKER))
			*(u64 *)hashmap_put(&workers, &profile_process_of(q->profile, slice->thread)->pid) +=
			        slice->marks & IS_IDLE ? 0 : slice->time;
	hashmap_for(u64, time, &workers) {
		next = MAX(next, MIN(*time, most));
		pid = *time > most ? *(const u32 *)hashmap_key(&workers, time) : pid;
		most = MAX(most, *time);
	}
	if (workers.len < 2 || most - next < NS_PER_S || !inquiry_matters(q, most - next, 40, q->duration))
		return;

	u32 line = inquiry_tally(q, (struct choice){IN_POOL, .pid = pid}).line;

	inquiry_find(q,
	             (struct found){"straggler", RANK_CAUSE, (most - next) * (workers.len - 1), .line = line},
	             say(q, "--pid %u", pid),
	             "One of a pool's %zu processes worked alone for at least %s of %s, most in %s. The "
	             "others had nothing to do.",
	             workers.len, say_time(q, most - next), say_time(q, q->duration), say_line(q, line));
}
