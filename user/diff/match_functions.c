#include "diff/match_functions.h"

/* The definitions of one name in one file, in the order of their lines. */
struct group {
	struct definition *items;
	size_t len;
};

static int by_name(const struct definition *a, const struct definition *b)
{
	return a->file != b->file ? COMPARE(a->file, b->file) : COMPARE(a->name, b->name);
}

static int by_place(const void *left, const void *right)
{
	const struct definition *a = left;
	const struct definition *b = right;

	return by_name(a, b) ? by_name(a, b) : COMPARE(a->first_line, b->first_line);
}

static void sort_uniquely(definition_vec *all)
{
	size_t kept = 0;

	vec_sort(all, by_place);
	vec_for(one, all)
		if (!kept || by_place(one, &all->items[kept - 1]))
			all->items[kept++] = *one;
	all->len = kept;
}

static struct group group_like(const definition_vec *all, const struct definition *like)
{
	size_t first = 0;

	for (size_t end = all->len; first < end;) {
		size_t middle = first + (end - first) / 2;

		if (by_name(&all->items[middle], like) < 0)
			first = middle + 1;
		else
			end = middle;
	}

	struct group group = {all->len ? all->items + first : NULL, 0};

	while (first + group.len < all->len && !by_name(&group.items[group.len], like))
		group.len++;
	return group;
}

static s64 distance(s64 a, s64 b)
{
	return a > b ? a - b : b - a;
}

/* Where a function should be now, if it moved as far as the nearest one that its name alone has paired. */
static s64 expected_line(const definition_vec *landmarks, const struct definition *one)
{
	const struct definition *nearest = NULL;

	for (size_t i = vec_count_up_to(landmarks, file, one->file);
	     i-- && landmarks->items[i].file == one->file;)
		if (!nearest || distance(landmarks->items[i].first_line, one->first_line) <
		                        distance(nearest->first_line, one->first_line))
			nearest = &landmarks->items[i];
	return (s64)one->first_line + (nearest ? (s64)nearest->partner - nearest->first_line : 0);
}

static size_t nearest_to(struct group group, s64 line)
{
	size_t best = 0;

	for (size_t i = 1; i < group.len; i++)
		if (distance(group.items[i].first_line, line) < distance(group.items[best].first_line, line))
			best = i;
	return best;
}

/* Either recording may lack some of the namesakes, as only those with samples are known. */
static void pair_namesakes(const definition_vec *landmarks, struct group before, struct group after)
{
	SCOPED(mem_release) struct definition *expected = mem_alloc(before.len, sizeof(*expected));
	size_t last = vec_count_up_to(landmarks, file, before.items->file);
	bool has_landmark = last && landmarks->items[last - 1].file == before.items->file;
	size_t in_place = 0;
	bool moved_together = before.len == after.len;

	for (size_t i = 0; i < before.len; i++) {
		expected[i].first_line = (u32)MAX(expected_line(landmarks, &before.items[i]), 0);
		in_place += after.items[nearest_to(after, expected[i].first_line)].first_line ==
		            expected[i].first_line;
		moved_together = moved_together && after.items[i].first_line - before.items[i].first_line ==
		                                           after.items->first_line - before.items->first_line;
	}
	for (size_t i = 0; i < before.len; i++) {
		const struct definition *nearest = &after.items[nearest_to(after, expected[i].first_line)];
		bool in_order = before.len == after.len && (!in_place || (moved_together && !has_landmark));

		if (in_order)
			before.items[i].partner = after.items[i].first_line;
		else if (nearest_to((struct group){expected, before.len}, nearest->first_line) == i)
			before.items[i].partner = nearest->first_line;
		else /* It is gone, and must not land on another. */
			before.items[i].partner =
			        expected[i].first_line + (nearest->first_line == expected[i].first_line);
	}
}

void match_functions(const struct profile *profile, definition_vec *before, definition_vec *after)
{
	definition_vec landmarks = {0};

	sort_uniquely(before);
	sort_uniquely(after);
	vec_for(one, before) {
		struct group others = group_like(after, one);
		bool is_plain = others.len == 1 && group_like(before, one).len == 1;

		one->partner = is_plain ? others.items->first_line : one->first_line;
		/* A module starts at line 1 however its code moves. */
		if (is_plain && *profile_string(profile, one->name) != '<')
			vec_push(&landmarks, *one);
	}
	for (size_t at = 0; at < before->len;) {
		struct group own = group_like(before, &before->items[at]);
		struct group others = group_like(after, own.items);

		if (others.len && own.len + others.len > 2)
			pair_namesakes(&landmarks, own, others);
		at += own.len;
	}
	vec_free(&landmarks);
}

u32 match_partner(const definition_vec *before, const struct profile_frame *frame)
{
	struct definition key = {frame->file, frame->name, frame->first_line, 0};
	const struct definition *found = bsearch(&key, before->items, before->len, sizeof(key), by_place);

	return found ? found->partner : frame->first_line;
}
