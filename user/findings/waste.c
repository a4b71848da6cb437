/* CPU time that does none of the program's work. */
#include "findings/rules.h"

#define LONG_COLLECTION (100 * NS_PER_MS)
/* Frameworks raise some for every request. */
#define STORM_A_SECOND 5000
#define STORM_A_REQUEST 100

static u64 cpu_time(const struct inquiry *q)
{
	return inquiry_tally(q, (struct choice){.states = COMPUTES, .despite = IS_EXPLAINED}).time;
}

void rule_collector(struct inquiry *q)
{
	struct choice collecting = {IN_GC, .without = IN_IMPORT | IN_EXIT};
	struct tally tally = inquiry_tally(q, collecting);
	u64 longest = 0;
	u64 pauses = 0;

	vec_for(stall, &q->sequence->stalls.found) {
		if (!inquiry_has(q, stall->thread) ||
		    (evidence_marks(q->evidence, stall->stack) & (IN_GC | collecting.without)) != IN_GC)
			continue;
		longest = MAX(longest, stall->duration);
		pauses += stall->duration >= LONG_COLLECTION ? stall->duration : 0;
	}
	/* Pauses matter where requests wait for them. */
	if (!(inquiry_matters(q, tally.time, 25, cpu_time(q)) &&
	      inquiry_matters(q, tally.time, 10, q->work)) &&
	    !(q->has_requests && inquiry_matters(q, MIN(pauses, tally.time), 8, q->duration)))
		return;
	inquiry_explain(q, collecting);
	/* The tasks that it holds up only seem to wait for other things. */
	if (inquiry_matters(q, pauses, 8, q->duration))
		inquiry_explain(q, (struct choice){.with = IS_AWAITED});
	inquiry_find(q, (struct found){"collector", RANK_CAUSE, tally.time, .line = tally.line},
	             longest ? "--stalls" : say_annotate(q, tally.line),
	             "The garbage collector took %s%s. It was set off most in %s.", say_share(q, tally.time),
	             longest ? say(q, ", in pauses of up to %s", say_time(q, longest)) : "",
	             say_line(q, tally.line));
}

void rule_exceptions(struct inquiry *q)
{
	SCOPED(hashmap_free) struct hashmap sums = HASHMAP(u32[2], u64);
	const struct hashmap *raises = &q->sequence->clues.raises;
	u64 most = 0;
	u32 line = 0;
	u32 class = 0;

	hashmap_for(u64, count, raises) {
		const struct raise_key *key = hashmap_key(raises, count);
		u32 at = inquiry_has(q, key->thread) ? evidence_line(q->evidence, key->stack) : 0;
		u64 sum = at ? *(u64 *)hashmap_put(&sums, (u32[]){at, key->class}) += *count : 0;

		line = sum > most ? at : line;
		class = sum > most ? key->class : class;
		most = MAX(most, sum);
	}

	struct choice raising = {IS_WORK, .states = COMPUTES, .function = line};
	struct tally tally = inquiry_tally(q, raising);
	u64 rate = (u64)((double)most * NS_PER_S / (double)q->duration);

	if (rate < STORM_A_SECOND || most < STORM_A_REQUEST * q->evidence->endpoints.count ||
	    !inquiry_matters(q, tally.time, 10, q->work))
		return;
	inquiry_explain(q, raising);

	/* Breakpoints are on only now and then, so two digits would be one too many. */
	u64 unit = 1;

	while (rate >= 10 * unit)
		unit *= 10;
	rate = (rate + unit / 2) / unit * unit;
	inquiry_find(q, (struct found){"exceptions", RANK_CAUSE, tally.time, .line = line},
	             "--event " STREAM_EXCEPTIONS,
	             "%s raises about %s a second, of %s. That function took %s.", say_line(q, line),
	             say_count(q, rate, "exception"), profile_string(q->profile, class),
	             say_share(q, tally.time));
}

void rule_pickling(struct inquiry *q)
{
	struct choice pickling = {IN_PICKLING, .states = COMPUTES};
	struct tally tally = inquiry_tally(q, pickling);

	if (!inquiry_matters(q, tally.time, 30, cpu_time(q)) || !inquiry_matters(q, tally.time, 15, q->work))
		return;
	inquiry_explain(q, pickling);
	inquiry_find(q, (struct found){"pickling", RANK_CAUSE, tally.time, .line = tally.line},
	             "--table pools,packages", "Pickling took %.0f%% of the CPU time, most for %s.",
	             percent_of(tally.time, cpu_time(q)), say_line(q, tally.line));
}

void rule_imports(struct inquiry *q)
{
	struct choice importing = {.with = IS_WORK | IN_IMPORT};
	struct tally tally = inquiry_tally(q, importing);
	SCOPED(hashmap_free) struct hashmap started = HASHMAP(u32, bool);

	/* A launcher's own imports are seldom the user's to change. */
	if (!inquiry_matters(q, tally.time, origin_is_mine(q->profile, tally.line) ? 40 : 70, q->work))
		return;
	vec_for(slice, &q->slices) {
		const struct profile_process *process = profile_process_of(q->profile, slice->thread);

		if (slice->marks & IN_IMPORT && process->started >= dataset_start(q->dataset))
			hashmap_put(&started, &process->pid);
	}
	inquiry_explain(q, importing);
	inquiry_find(q, (struct found){"imports", RANK_CAUSE, tally.time, .line = tally.line}, "--table tree",
	             "Imports took %s, %s, most in %s.%s", say_time(q, tally.time), say_share(q, tally.time),
	             say_line(q, tally.line),
	             started.len > 1 ? say(q, " %zu processes were started meanwhile, and each imports anew.",
	                                   started.len)
	                             : "");
}
