#include "heap/census.h"

#define FEW_OBJECTS 8
#define MANY_ITEMS 64

void census_free(struct census *census)
{
	vec_free(&census->holdings);
	hashmap_free(&census->types);
}

u32 *census_holders(struct census *census, const struct places *places)
{
	u32 *holders = mem_alloc(places->all.len, sizeof(*holders));

	census_at(census, (u32)places->all.len - 1);
	for (u32 id = 1; id < places->all.len; id++) {
		const struct place *place = &places->all.items[id];
		const struct holding *at = &census->holdings.items[id];
		bool is_single = at->arrivals <= 1 && holders[place->parent] == place->parent;
		bool is_large = at->arrivals <= FEW_OBJECTS && at->items > MANY_ITEMS * at->arrivals;
		bool is_variable = place->depth == 2 && places->all.items[place->root].kind != PLACE_OTHER;
		bool is_named = place->kind == PLACE_NAME || place->kind == PLACE_KEY;

		holders[id] = !place->parent || place->kind == PLACE_SHARED ||
		                              (is_named && (is_variable || is_single || is_large))
		                      ? id
		                      : holders[place->parent];
	}
	return holders;
}
