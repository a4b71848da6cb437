#include "modules/address_space.h"

void space_copy(struct address_space *to, const struct address_space *from)
{
	vec_append(&to->live, from->live.items, from->live.len);
}

void space_free(struct address_space *space)
{
	vec_free(&space->live);
	vec_free(&space->retired);
}

void space_unmap(struct address_space *space, size_t index, u64 time)
{
	if (space->retired.len == SPACE_MAX_RETIRED)
		vec_remove(&space->retired, 0);
	vec_push(&space->retired, space->live.items[index]);
	vec_last(&space->retired).died = time;
	vec_remove(&space->live, index);
}

bool space_map(struct address_space *space, struct mapping mapping)
{
	size_t at = vec_count_up_to(&space->live, end, mapping.start);

	if (at < space->live.len) {
		const struct mapping *old = &space->live.items[at];

		/* mprotect() reports code that is already known. */
		if (old->start <= mapping.start && old->end >= mapping.end && old->module == mapping.module &&
		    old->bias == mapping.bias)
			return true;
	}
	if (space->live.len >= SPACE_MAX_MAPPINGS)
		return false;
	while (at < space->live.len && space->live.items[at].start < mapping.end) {
		struct mapping before = space->live.items[at];
		struct mapping after = before;

		space_unmap(space, at, mapping.born);
		before.end = mapping.start;
		after.start = mapping.end;
		if (after.start < after.end)
			vec_insert(&space->live, at, after);
		if (before.start < before.end)
			vec_insert(&space->live, at++, before);
	}
	vec_insert(&space->live, at, mapping);
	return true;
}

void space_forget(struct address_space *space, u64 time)
{
	size_t kept = 0;

	vec_for(mapping, &space->retired)
		if (mapping->died >= time)
			space->retired.items[kept++] = *mapping;
	space->retired.len = kept;
	if (!kept)
		vec_free(&space->retired);
}

struct mapping *space_find(const struct address_space *space, u64 address, u64 time)
{
	size_t count = vec_count_up_to(&space->live, start, address);

	if (count && address < space->live.items[count - 1].end && space->live.items[count - 1].born <= time)
		return &space->live.items[count - 1];
	vec_for(mapping, &space->retired)
		if (address >= mapping->start && address < mapping->end && time >= mapping->born &&
		    time < mapping->died)
			return mapping;
	return NULL;
}
