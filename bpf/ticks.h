/*
 * Which of the timer's ticks get a walk, and how many ticks each sample stands for.
 *
 * The timers run a little fast (user/kernel/timers.h), and the spare ticks are passed over. And where walks
 * are so costly that one at each tick would take more than a quarter of the CPU, a tick is walked with odds
 * of one in N and counts N times. The odds follow from earlier walks alone, so they favour no stack.
 */
#pragma once

#include "maps.h"

#define TICK_COST_PARTS 4
#define SLOWEST_STEP_NS 500
/* A longer gap after a walk has another cause. */
#define LONGEST_DELAY_NS 400000

/* Random steps, so that the ticks passed over are near their share in number, but keep step with nothing. */
static __always_inline bool is_spare_tick(struct tick_pace *pace)
{
	if (!pace->credit)
		pace->credit = bpf_get_prandom_u32() % WHOLE_TICK;
	pace->credit += bpf_get_prandom_u32() % (2 * spare_ticks + 1);
	if (pace->credit <= WHOLE_TICK)
		return false;
	pace->credit -= WHOLE_TICK;
	return true;
}

/* Entering the interrupt, sending the sample and setting the timer again take time too, and can cost ticks.
 */
static __always_inline void check_arrival(struct tick_pace *pace)
{
	if (!pace->next_due)
		return;

	__u64 missed = (bpf_ktime_get_ns() + settings.period / 2 - pace->next_due) / settings.period;

	pace->owed += missed * settings.period <= LONGEST_DELAY_NS ? missed : 0;
	pace->next_due = 0;
}

/* The ticks that this one stands for: 0 if it gets no walk. */
static __always_inline __u32 choose_tick(struct tick_pace *pace)
{
	__u32 odds = (__u64)TICK_COST_PARTS * pace->usual_cost / settings.period + 1;

	if (++pace->glances < settings.glances)
		return 0;
	pace->glances = 0;
	check_arrival(pace);
	return !is_spare_tick(pace) && (odds == 1 || bpf_get_prandom_u32() % odds == 0) ? odds : 0;
}

/* Returns how many ticks the kernel has left out, because they fell due during the walk. */
static __always_inline __u32 account_for_walk(struct walk *w)
{
	struct tick_pace *pace = &workspace_of(w)->ticks;
	__u64 took = bpf_ktime_get_ns() - w->sample.time;
	__u64 steps = (__u64)w->effort + w->sample.python_entries + w->sample.native_frames;
	/* A walk that is far slower than its size and the last ones suggest was held up by a hypervisor. */
	__u64 plausible =
	        2ULL * pace->usual_cost + steps * SLOWEST_STEP_NS + settings.period / TICK_COST_PARTS;

	took = took < plausible ? took : plausible;
	pace->usual_cost = (3ULL * pace->usual_cost + took) / 4;

	__u32 lost = took / settings.period;
	__u32 owed = pace->walked == w->sample.tid ? pace->owed : 0;

	pace->owed = 0;
	pace->walked = w->sample.tid;
	if (took > settings.period / TICK_COST_PARTS)
		pace->next_due = w->sample.time + (lost + 1ULL) * settings.period;
	return lost + owed;
}
