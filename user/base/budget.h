/* A share of one core that some kind of work may take, with a little saved up for bursts. Times are
 * nanoseconds. */
#pragma once

#include "base/types.h"

struct budget {
	u32 parts; /* The share is one in this many. */
	u64 burst;
	u64 paid_until; /* When the work done so far will have been earned. */
};

static inline void budget_spend(struct budget *budget, u64 began, u64 ended)
{
	budget->paid_until = MAX(budget->paid_until, began) + (ended - began) * budget->parts;
}

/* From when more may be spent. */
static inline u64 budget_free_at(const struct budget *budget)
{
	return budget->paid_until - MIN(budget->paid_until, budget->burst * budget->parts);
}
