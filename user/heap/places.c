#include "heap/places.h"

#include "base/text.h"

#define MOST_PLACES (1U << 20)
#define MOST_DEPTH 24
/* People know an object by a variable, and not by the registries that it is in too. */
#define COST_OF_ITEM 4
#define COST_OF_LIBRARY 3

void places_init(struct places *places, struct profile *profile)
{
	*places = (struct places){profile, .ids = HASHMAP(u64[2], u32)};
	vec_push(&places->all, (struct place){.kind = PLACE_OTHER});
}

void places_free(struct places *places)
{
	vec_free(&places->all);
	hashmap_free(&places->ids);
}

static u32 add(struct places *places, struct place place)
{
	place.root = place.parent ? place.root : (u32)places->all.len;
	vec_push(&places->all, place);
	return (u32)places->all.len - 1;
}

u32 places_root(struct places *places, enum place_kind kind, u32 label, bool is_mine)
{
	u32 *id = hashmap_put(&places->ids, (u64[]){kind, label});

	if (!*id)
		*id = add(places,
		          (struct place){0, label, .kind = kind, 1, is_mine ? 0 : COST_OF_LIBRARY, is_mine});
	return *id;
}

u32 places_other(struct places *places, const char *name)
{
	return places_root(places, PLACE_OTHER, profile_add_string(places->profile, name), false);
}

u32 places_step(struct places *places, u32 from, enum place_kind kind, u32 label)
{
	u64 key[] = {(u64)from << 8 | kind, label};
	const u32 *known = hashmap_find_words(&places->ids, key[0], key[1]);

	if (known)
		return *known;
	if (places->ids.len >= MOST_PLACES && kind != PLACE_SHARED)
		return from;

	struct place above = places->all.items[from];
	u32 found = above.depth == MOST_DEPTH && kind != PLACE_SHARED ? from : 0;

	/* A variable is no earlier link of a chain, whatever its name. */
	for (u32 at = from; kind == PLACE_NAME && places->all.items[at].depth > 2;
	     at = places->all.items[at].parent)
		if (places->all.items[at].kind == PLACE_NAME && places->all.items[at].label == label)
			found = at;

	u8 cost = MIN(above.cost + (kind == PLACE_NAME ? 1 : COST_OF_ITEM), PLACE_MOST_COST);

	if (!found)
		found = add(places, (struct place){from, label, above.root, 0, kind, above.depth + 1, cost,
		                                   above.is_mine});
	return *(u32 *)hashmap_put(&places->ids, key) = found;
}

u32 places_common(const struct places *places, u32 a, u32 b)
{
	if (places->all.items[a].root != places->all.items[b].root)
		return 0;
	while (a != b) {
		if (a > b)
			a = places->all.items[a].parent;
		else
			b = places->all.items[b].parent;
	}
	return a;
}

char *places_step_text(const struct places *places, u32 id)
{
	const struct profile *profile = places->profile;
	const struct place *place = &places->all.items[id];

	if (place->kind == PLACE_FRAME || place->kind == PLACE_TASK) {
		const struct profile_frame *frame = &profile->frames.items[place->label];
		char *text = mem_format("%s %s (%s", place->kind == PLACE_TASK ? "task" : "frame",
		                        profile_string(profile, frame->name),
		                        text_basename(profile_string(profile, frame->file)));

		if (frame->line)
			text_append(&text, ":%u", frame->line);
		text_append(&text, ")");
		return text;
	}

	const char *label = profile_string(profile, place->label);

	return place->kind == PLACE_ITEM  ? mem_string("[]")
	       : place->kind == PLACE_KEY ? mem_format("['%s']", label)
	                                  : mem_string(label);
}

char *places_path(const struct places *places, u32 id)
{
	char *path = mem_string(id ? "" : "[all others]");

	while (id) {
		const struct place *place = &places->all.items[id];
		enum place_kind above = places->all.items[place->parent].kind;
		SCOPED(mem_release) char *step = places_step_text(places, id);
		SCOPED(mem_release) char *rest = path;

		path = mem_format("%s%s%s",
		                  place->kind != PLACE_NAME                     ? ""
		                  : above == PLACE_FRAME || above == PLACE_TASK ? ": "
		                                                                : ".",
		                  step, rest);
		id = place->kind == PLACE_SHARED ? 0 : place->parent;
	}
	return path;
}
