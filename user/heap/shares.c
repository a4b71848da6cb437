#include "heap/walk.h"

/* Less stays with its first holder: every container has some constants that others have too. */
#define LEAST_SHARE (16U << 10)
#define LEAST_PART 10

struct share {
	double bytes;
	double lead; /* By how much the other holder is ahead in a vote, in which each node has its bytes. */
	u32 keeper, other;
};

/*
 * A node that is itself the holder keeps its memory alive, however many names it has. Any other is shared if
 * something outside its holder refers to it, or to the node that it was found in.
 */
static void find_shares(struct heap_walk *w, const u32 *holders, struct hashmap *shares)
{
	vec_for(node, &w->nodes) {
		const struct node *parent = &w->nodes.items[node->parent];
		u32 holder = holders[node->place];

		if (node->parent && holders[parent->place] == holder && parent->place != holder &&
		    parent < node && places_common(w->places, parent->keeper, holder) != holder) {
			node->keeper = parent->keeper;
			node->other = parent->other;
		}
		if (node->place == holder || !node->other ||
		    places_common(w->places, node->keeper, holder) == holder)
			continue;

		struct share *share = hashmap_put(shares, &holder);

		share->bytes += node->bytes;
		share->lead += holders[node->other] == holders[share->other] ? node->bytes : -node->bytes;
		if (share->lead < 0)
			*share = (struct share){share->bytes, -share->lead, node->keeper, node->other};
	}
}

void walk_settle_shares(struct heap_walk *w)
{
	struct census *census = w->census;
	SCOPED(mem_release) u32 *holders = census_holders(census, w->places);
	SCOPED(mem_release) s64 *totals = mem_alloc(w->places->all.len, sizeof(*totals));
	SCOPED(hashmap_free) struct hashmap shares = HASHMAP(u32, struct share);

	for (size_t place = 0; place < w->places->all.len; place++)
		totals[holders[place]] += census->holdings.items[place].bytes;
	find_shares(w, holders, &shares);
	hashmap_for(struct share, share, &shares) {
		u32 holder = *(const u32 *)hashmap_key(&shares, share);
		s64 bytes = MIN((s64)share->bytes, totals[holder]);

		if (bytes < LEAST_SHARE || bytes < totals[holder] / LEAST_PART ||
		    holders[share->other] == holder)
			continue;

		SCOPED(mem_release) char *first = places_path(w->places, holder);
		SCOPED(mem_release) char *second = places_path(w->places, holders[share->other]);
		SCOPED(mem_release)
		char *text = strcmp(first, second) < 0 ? mem_format("%s and %s", first, second)
		                                       : mem_format("%s and %s", second, first);
		u32 label = profile_add_string(w->places->profile, text);
		u32 place = holders[share->keeper]
		                    ? places_step(w->places, holders[share->keeper], PLACE_SHARED, label)
		                    : places_root(w->places, PLACE_SHARED, label, false);

		census_at(census, place)->bytes += bytes;
		census->holdings.items[holder].bytes -= bytes;
	}
}
