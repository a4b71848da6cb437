#include "tables/holdups.h"

#define MOST_KEPT 4096
/* Brief ones of a kind are kept as one, within so long. */
#define MERGED_SPAN (10 * NS_PER_MS)

void holdups_add(holdup_vec *holdups, const struct profile *profile, const struct sample *sample)
{
	bool is_for_gil = sample->state == STATE_GIL_WAIT;
	struct holdup added = {sample->time - MIN(sample->weight, sample->time),
	                       sample->time,
	                       sample->weight,
	                       is_for_gil ? profile_python_part(profile, sample->related) : 0,
	                       sample->stack,
	                       is_for_gil};
	struct holdup *last = holdups->len ? &vec_last(holdups) : NULL;

	if (last && last->is_for_gil == is_for_gil && last->holder == added.holder &&
	    added.began >= last->began &&
	    added.ended <= (added.began == last->ended ? UINT64_MAX : last->began + MERGED_SPAN)) {
		last->ended = MAX(last->ended, added.ended);
		last->weight += added.weight;
		return;
	}
	if (holdups->items && holdups->len == 2UL * MOST_KEPT) {
		holdups->len = MOST_KEPT;
		memmove(holdups->items, holdups->items + MOST_KEPT, MOST_KEPT * vec_item_size(holdups));
	}
	vec_push(holdups, added);
}

struct holdup_sum holdups_between(const holdup_vec *holdups, u64 began, u64 ended)
{
	SCOPED(hashmap_free) struct hashmap holders = HASHMAP(u32, u64);
	struct holdup_sum sum = {0};
	u64 most = 0;

	vec_for(holdup, holdups) {
		u64 from = MAX(holdup->began, began);
		u64 time = MIN(MAX(MIN(holdup->ended, ended), from) - from, holdup->weight);

		if (!time)
			continue;
		sum.stack = holdup->stack;
		*(holdup->is_for_gil ? &sum.for_gil : &sum.for_cpu) += time;
		if (!holdup->is_for_gil)
			continue;

		u64 held = *(u64 *)hashmap_put(&holders, &holdup->holder) += time;

		sum.holder = held > most ? holdup->holder : sum.holder;
		most = MAX(most, held);
	}
	return sum;
}
