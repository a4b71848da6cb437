#include "accounting/gil_ledger.h"

/* A wait may be reported some seconds late, when it stands for others that were not walked. */
#define KEEP_SIGHTINGS (7 * NS_PER_S)
#define MAX_SIGHTINGS 65536
/* How far to look when nobody was sampled during the wait itself. */
#define NEIGHBOURS 64
#define NEAR_ENOUGH (200 * NS_PER_MS)

struct account {
	VEC(struct gil_sighting) sightings; /* In order of time. */
	VEC(struct gil_wait) waits;
};

void gil_ledger_init(struct gil_ledger *ledger, struct profile *profile)
{
	*ledger = (struct gil_ledger){.profile = profile, .by_gil = HASHMAP(struct gil_id, struct account)};
}

void gil_ledger_free(struct gil_ledger *ledger)
{
	hashmap_for(struct account, account, &ledger->by_gil) {
		vec_free(&account->sightings);
		vec_free(&account->waits);
	}
	hashmap_free(&ledger->by_gil);
}

void gil_ledger_sight(struct gil_ledger *ledger, struct gil_id gil, struct gil_sighting sighting)
{
	struct account *account = hashmap_put(&ledger->by_gil, &gil);
	size_t at = vec_count_up_to(&account->sightings, time, sighting.time);

	/* There is one holder at a time, so a later sighting ends an earlier one. */
	if (at && account->sightings.items[at - 1].until > sighting.time)
		account->sightings.items[at - 1].until = sighting.time;
	vec_insert(&account->sightings, at, sighting);
}

void gil_ledger_resume(struct gil_ledger *ledger, struct gil_id gil, u32 tid, u64 time)
{
	struct account *account = hashmap_find(&ledger->by_gil, &gil);
	struct gil_sighting *last = account && account->sightings.len ? &vec_last(&account->sightings) : NULL;

	if (last && last->tid == tid && last->until == UINT64_MAX)
		last->until = time;
}

void gil_ledger_wait(struct gil_ledger *ledger, struct gil_id gil, struct gil_wait wait)
{
	struct account *account = hashmap_put(&ledger->by_gil, &gil);

	vec_push(&account->waits, wait);
}

/* How much of the wait the sighting accounts for. */
static u64 share_of(const struct gil_ledger *ledger, const struct gil_sighting *sighting,
                    const struct gil_wait *wait)
{
	u64 from = MAX(sighting->time, wait->began);
	u64 to = MIN(sighting->until, wait->sample.time);

	if (sighting->tid == wait->tid || from > to)
		return 0;
	return sighting->until == sighting->time ? ledger->profile->info.period : to - from;
}

static u32 nearest_stack(const struct account *account, size_t around, const struct gil_wait *wait)
{
	u64 best_distance = NEAR_ENOUGH;
	u32 best = 0;

	for (size_t i = around - MIN(around, NEIGHBOURS);
	     i < MIN(around + NEIGHBOURS, account->sightings.len); i++) {
		const struct gil_sighting *sighting = &account->sightings.items[i];
		u64 distance = sighting->time < wait->began ? wait->began - sighting->time
		                                            : sighting->time - wait->began;

		if (sighting->tid != wait->tid && (!wait->holder || sighting->tstate == wait->holder) &&
		    distance < best_distance) {
			best_distance = distance;
			best = sighting->stack;
		}
	}
	return best;
}

static void charge(struct sample sample, u32 holder_stack, sample_fn *visit, void *context)
{
	sample.role = ROLE_GIL_HOLDER;
	sample.related = holder_stack;
	visit(context, &sample);
}

static void settle_wait(struct gil_ledger *ledger, const struct account *account, const struct gil_wait *wait,
                        sample_fn *visit, void *context)
{
	size_t first = vec_count_up_to(&account->sightings, time, wait->began);
	size_t end = vec_count_up_to(&account->sightings, time, wait->sample.time);
	u64 weight_left = wait->sample.weight;
	u64 shares_left = 0;

	first -= first > 0;
	for (size_t i = first; i < end; i++)
		shares_left += share_of(ledger, &account->sightings.items[i], wait);
	if (!shares_left)
		charge(wait->sample, nearest_stack(account, first, wait), visit, context);
	for (size_t i = first; i < end && shares_left; i++) {
		u64 share = share_of(ledger, &account->sightings.items[i], wait);
		struct sample part = wait->sample;

		part.weight = (u64)((unsigned __int128)weight_left * share / shares_left);
		part.is_measured &= part.weight == wait->sample.weight;
		weight_left -= part.weight;
		shares_left -= share;
		part.time -= weight_left;
		if (part.weight)
			charge(part, account->sightings.items[i].stack, visit, context);
	}
}

void gil_ledger_settle(struct gil_ledger *ledger, u64 time, sample_fn *visit, void *context)
{
	VEC(struct gil_id) idle = {0};

	hashmap_for(struct account, account, &ledger->by_gil) {
		size_t kept = 0;

		vec_for(wait, &account->waits) {
			if (wait->sample.time < time)
				settle_wait(ledger, account, wait, visit, context);
			else
				account->waits.items[kept++] = *wait;
		}
		account->waits.len = kept;
		kept = 0;
		vec_for(sighting, &account->sightings)
			if (sighting->until >= time - KEEP_SIGHTINGS &&
			    &vec_last(&account->sightings) - sighting < MAX_SIGHTINGS)
				account->sightings.items[kept++] = *sighting;
		account->sightings.len = kept;
		if (account->waits.len || account->sightings.len)
			continue;
		vec_free(&account->waits);
		vec_free(&account->sightings);
		vec_push(&idle, *(const struct gil_id *)hashmap_key(&ledger->by_gil, account));
	}
	vec_for(gil, &idle)
		hashmap_remove(&ledger->by_gil, gil);
	vec_free(&idle);
}

void gil_ledger_rebase(struct gil_ledger *ledger, struct copier *copier)
{
	hashmap_for(struct account, account, &ledger->by_gil) {
		vec_for(sighting, &account->sightings)
			sighting->stack = copier_stack(copier, sighting->stack);
		vec_for(wait, &account->waits)
			copier_sample(copier, &wait->sample);
	}
}
