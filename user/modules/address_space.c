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
	if (space->retired.len == SPACE_MAX_RETIRED) {
		space->retired.len /= 2;
		memcpy(space->retired.items, space->retired.items + space->retired.len,
		       space->retired.len * sizeof(*space->retired.items));
	}
	vec_push(&space->retired, space->live.items[index]);
	vec_last(&space->retired).died = time;
	vec_remove(&space->live, index);
}

/*
 * Generated code is all alike to us, and a JIT maps it page by page. So it joins what it touches of its kind,
 * and takes that one's age, unless a late sample may still be looking for a file there.
 */
static bool join_anonymous(struct address_space *space, struct mapping mapping)
{
	size_t first = vec_count_up_to(&space->live, end, mapping.start - 1);
	size_t end = vec_count_up_to(&space->live, start, mapping.end);

	first += first < end && space->live.items[first].module &&
	         space->live.items[first].end == mapping.start;
	end -= first < end && space->live.items[end - 1].module &&
	       space->live.items[end - 1].start == mapping.end;
	if (mapping.module || first >= end)
		return false;
	for (size_t i = first; i < end; i++)
		if (space->live.items[i].module)
			return false;
	for (size_t i = first; i < end; i++)
		mapping.born = MIN(mapping.born, space->live.items[i].born);
	mapping.start = MIN(mapping.start, space->live.items[first].start);
	mapping.end = MAX(mapping.end, space->live.items[end - 1].end);
	/* BPF is told a mapping's size in 32 bits. */
	if (mapping.end - mapping.start > UINT32_MAX)
		return false;
	vec_for(old, &space->retired)
		if (old->module && old->start < mapping.end && old->end > mapping.start)
			return false;
	space->live.items[first] = mapping;
	while (--end > first)
		vec_remove(&space->live, end);
	return true;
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
	if (join_anonymous(space, mapping))
		return true;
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
