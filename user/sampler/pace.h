/*
 * When to listen for process events. They are answered at once while that takes little of a core. Beyond that
 * we rest between rounds, so that each takes many events, and the process that makes them is seldom pushed
 * off its CPU. A sample that needs an event wakes us all the same.
 */
#pragma once

#include "base/budget.h"

struct pace {
	struct budget ours;
	struct budget others; /* For events of processes that we do not follow. */
	u64 alert_until;      /* Ours have lately had events, so the others' may cost as much as theirs. */
	u64 rest_until;       /* 0 unless we are resting. */
};

#define PACE                                                                                                 \
	((struct pace){.ours = {.parts = 100, .burst = 5 * NS_PER_MS},                                       \
	               .others = {.parts = 5000, .burst = 2 * NS_PER_MS}})

/* Ends a rest that is over. Returns whether to listen. */
bool pace_listens(struct pace *pace, u64 now);
/* After a round of events. */
void pace_spend(struct pace *pace, bool are_ours, u64 began, u64 ended);

static inline bool pace_is_hurried(const struct pace *pace, u64 now)
{
	return budget_free_at(&pace->ours) > now;
}
