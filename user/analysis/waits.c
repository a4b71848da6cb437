#include "analysis/waits.h"

#include "analysis/reading.h"

static int by_time(const void *left, const void *right)
{
	const struct wait_row *a = left;
	const struct wait_row *b = right;

	return a->time != b->time ? COMPARE(b->time, a->time) : COMPARE(a->line, b->line);
}

void waits_list(const struct stats *stats, wait_rows *rows)
{
	const struct dataset *dataset = stats->dataset;
	const struct profile *profile = &dataset->profile;
	SCOPED(hashmap_free) struct hashmap sums = HASHMAP(u32[3], struct wait_row);
	bool is_known = false;

	vec_for(stack, &stats->stacks) {
		const struct total *total = &dataset->totals.items[stack->total];

		if (total->state != STATE_SLEEPING || profile->threads.items[total->thread].task)
			continue;

		u32 key[] = {reading_charged_frame(profile, lens_waiter(profile, stack->stack)),
		             profile_label(profile, total->labels, LABEL_WAIT),
		             profile_label(profile, total->labels, LABEL_PEER)};
		struct wait_row *row = hashmap_put(&sums, key);

		*row = (struct wait_row){key[0], key[1], key[2], row->time + total->weight,
		                         row->count + total->waits};
		is_known |= total->waits != 0;
	}
	hashmap_for(struct wait_row, row, &sums)
		if (is_known)
			vec_push(rows, *row);
	vec_sort(rows, by_time);
}
