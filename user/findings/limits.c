/* What the host or a cgroup denies a service. */
#include "findings/rules.h"

/* The CPUs that others take must be this busy, and so much of that theirs, in percent. */
#define HOST_BUSY 75
#define OTHERS_SHARE 40

/* Of the service's process that has most of it. */
static struct process_supply supply_by(const struct inquiry *q, enum supply_gauge gauge)
{
	struct process_supply most = {0};

	hashmap_for(struct process_supply, supply, &q->sequence->clues.supplies)
		if (inquiry_has(q, supply->thread) && supply->of[gauge] > most.of[gauge])
			most = *supply;
	return most;
}

static const char *say_starved(const struct inquiry *q, struct tally ran, struct tally waited)
{
	const char *where = ran.line ? say(q, ", most in %s", say_line(q, ran.line)) : "";

	return waited.time ? say(q, "Threads waited %s for a CPU, and ran for %s%s.",
	                         say_time(q, waited.time), say_time(q, ran.time), where)
	                   : say(q, "It ran for %s%s.", say_time(q, ran.time), where);
}

void rule_cpu_quota(struct inquiry *q)
{
	struct process_supply supply = supply_by(q, SUPPLY_THROTTLED);
	struct choice starved = {.states = AWAITS_CPU};
	struct tally ran = inquiry_tally(q, (struct choice){.states = RUNS});
	struct tally waited = inquiry_tally(q, starved);
	double share = percent_of(supply.of[SUPPLY_THROTTLED], supply.of[SUPPLY_PERIODS]);

	/* Only the timed modes see the waiting. */
	if (q->profile->info.mode == MODE_WALL ? share < 10 || !inquiry_matters(q, waited.time, 20, q->work)
	                                       : share < 50 || !ran.time)
		return;
	inquiry_find(q,
	             (struct found){"cpu_quota", RANK_CAUSE, waited.time ? waited.time : q->duration,
	                            .line = ran.line},
	             "--mode cpu", "A CPU quota of %.2f cores throttled it in %.0f%% of its periods. %s",
	             (double)supply.of[SUPPLY_QUOTA] / 1000, share, say_starved(q, ran, waited));
	/* Whoever holds the GIL is throttled with it. */
	inquiry_explain(q, (struct choice){.states = AWAITS_CPU | AWAITS_GIL});
}

void rule_busy_host(struct inquiry *q)
{
	struct process_supply supply = supply_by(q, SUPPLY_BUSY);
	u64 busy = supply.of[SUPPLY_BUSY] * NS_PER_MS;
	u64 all = busy + supply.of[SUPPLY_IDLE] * NS_PER_MS;
	struct tally ran = inquiry_tally(q, (struct choice){.states = RUNS, .despite = IS_EXPLAINED});
	struct tally waited = inquiry_tally(q, (struct choice){.states = AWAITS_CPU});
	double others = percent_of(busy - MIN(ran.time, busy), all);
	struct found finding = {"busy_host", waited.time > 2 * ran.time ? RANK_STARVED : RANK_SLOWED,
	                        waited.time, .line = ran.line};

	if (!all || !inquiry_matters(q, waited.time, 30, q->work) || 5 * waited.time < 4 * ran.time)
		return;
	if (percent_of(busy, all) >= HOST_BUSY && others >= OTHERS_SHARE)
		inquiry_find(q, finding, "--mode cpu",
		             "Other programs took %.0f%% of the CPUs that it may use. %s", others,
		             say_starved(q, ran, waited));
	/* A cgroup that lies outside our own namespace cannot be read. */
	finding.kind = "no_cpu";
	if (percent_of(busy, all) <= 50 && waited.time > 2 * ran.time && !supply.of[SUPPLY_PERIODS])
		inquiry_find(q, finding, "--mode cpu",
		             "It got no CPU while %.0f%% of them were idle, as under a quota. %s",
		             100 - percent_of(busy, all), say_starved(q, ran, waited));
}

void rule_memory_pressure(struct inquiry *q)
{
	struct choice stalled = {.with = IN_MEMORY_STALL};
	struct tally tally = inquiry_tally(q, stalled);

	if (!inquiry_matters(q, tally.time, 15, q->work))
		return;
	/* The pages of files that it has to read again are part of the price. */
	inquiry_explain(q, (struct choice){.wait = "disk"});
	inquiry_explain(q, stalled);
	inquiry_find(
	        q, (struct found){"memory_pressure", RANK_CAUSE, tally.time, .line = tally.line},
	        "--table memory,native",
	        "The host or its cgroup is short of memory: %s went to reclaiming and swapping, most in %s.",
	        say_share(q, tally.time), say_line(q, tally.line));
}
