#include "heap/holders.h"

/* A row has this part of the heap at least, unless it grows. */
#define LEAST_PART 500
#define LEAST_BYTES (16 << 10)
/* What is there only for a call or a request comes and goes, so it takes more to call that growth. */
#define LEAST_PASSING_BYTES (128 << 10)
#define LEAST_FOOTPRINT_BYTES (1 << 20)
#define LEAST_COUNT 4
/* A step of less than this part of the whole rise is neither up nor down. */
#define NOTABLE_PARTS 24

/* One figure, as each reading has it. */
struct trend {
	s64 at[MOST_READINGS];
};

struct rest {
	struct trend bytes, items, descriptors;
};

static s64 rise_of(const struct trend *trend, size_t count)
{
	return count ? trend->at[count - 1] - trend->at[0] : 0;
}

/* Up in three intervals of four, and down in none. One step, as from an import, is no growth. */
static bool rises(const struct trend *trend, size_t count, s64 least)
{
	s64 rise = rise_of(trend, count);
	size_t ups = 0;

	for (size_t i = 1; i < count; i++) {
		s64 step = trend->at[i] - trend->at[i - 1];

		if (step < -rise / NOTABLE_PARTS)
			return false;
		ups += step > rise / NOTABLE_PARTS;
	}
	return rise >= least && 4 * ups >= 3 * (count - 1);
}

/* Of all five readings, one may have missed a container that was being replaced. */
static bool rises_but_for_a_dip(const struct trend *trend, size_t count, s64 least)
{
	for (size_t dip = 1; count == MOST_READINGS && dip + 1 < count; dip++) {
		struct trend others = *trend;

		memmove(&others.at[dip], &others.at[dip + 1], (count - dip - 1) * sizeof(*others.at));
		if (trend->at[dip] < trend->at[dip - 1] && rises(&others, count - 1, least))
			return true;
	}
	return false;
}

static void judge_footprint(struct holders *h, const struct series *series)
{
	for (int kind = 0; kind < FOOTPRINT_KINDS; kind++) {
		struct trend trend = {0};

		for (size_t i = 0; i < series->count; i++)
			trend.at[i] = (s64)series->readings[i].footprint.of[kind];
		h->growth[kind] = rise_of(&trend, series->count);
		h->grows[kind] = rises(&trend, series->count,
		                       kind >= FOOTPRINT_DESCRIPTORS ? LEAST_COUNT : LEAST_FOOTPRINT_BYTES);
	}
}

static s64 rise_of_held(const struct series *series, const struct places *places)
{
	const struct census *last = &series->readings[series->count - 1];
	s64 rise = 0;

	for (size_t id = 0; id < places->all.len; id++)
		if (places->all.items[places->all.items[id].root].kind != PLACE_OTHER)
			rise += last->holdings.items[id].bytes - series->readings->holdings.items[id].bytes;
	return rise;
}

/*
 * Garbage piles up between any two collections, and what a holder gets after it has been read is found
 * without one. So those grow only if the process does, and by more than all that has a holder.
 */
static bool grows(const struct holders *h, const struct places *places, u32 place, const struct rest *rest,
                  size_t count)
{
	const struct place *root = &places->all.items[places->all.items[place].root];
	bool lasts = root->kind == PLACE_MODULE || root->kind == PLACE_SHARED;
	s64 least = lasts ? LEAST_BYTES : LEAST_PASSING_BYTES;
	s64 rise = rise_of(&rest->bytes, count);
	bool is_borne_out = 2 * h->growth[FOOTPRINT_RSS] >= rise;

	if (root->kind == PLACE_OTHER && (!is_borne_out || rise <= h->held_growth))
		return false;
	if (h->grows[FOOTPRINT_DESCRIPTORS] && rises(&rest->descriptors, count, LEAST_COUNT))
		return true;
	if (is_borne_out && rises_but_for_a_dip(&rest->bytes, count, LEAST_PASSING_BYTES))
		return true;
	/* A table that doubles is one step of bytes, which may dwarf those of its items. */
	return rises(&rest->bytes, count, least) ||
	       (lasts && rise >= least && rises(&rest->items, count, LEAST_COUNT));
}

/* A root that is no module has all kinds of containers, so their items say nothing. */
static u64 items_at(const struct census *census, u32 place, enum place_kind kind, bool are_many)
{
	const struct holding *holding = &census->holdings.items[place];

	if (kind == PLACE_OTHER)
		return 0;
	return are_many || kind == PLACE_TASK || kind == PLACE_FRAME ? holding->arrivals : holding->items;
}

static void add_row(struct holders *h, const struct series *series, const struct places *places, u32 place,
                    const struct rest *rest)
{
	const struct census *last = &series->readings[series->count - 1];
	const struct holding *holding = &last->holdings.items[place];
	enum place_kind kind = places->all.items[place].kind;
	u64 items = items_at(last, place, kind, holding->arrivals > 1);

	vec_push(
	        &h->rows,
	        (struct holder){place, holding->type, (u64)MAX(rest->bytes.at[series->count - 1], 0), items,
	                        rise_of(&rest->bytes, series->count),
	                        (s64)(items - items_at(series->readings, place, kind, holding->arrivals > 1)),
	                        rise_of(&rest->descriptors, series->count),
	                        .grows = grows(h, places, place, rest, series->count)});
}

/* From the deepest places up, each takes what is left beneath it, if that is much or grows. */
static void choose_rows(struct holders *h, struct series *series, const struct places *places)
{
	size_t count = series->count;
	SCOPED(mem_release) u32 *holders = census_holders(&series->readings[count - 1], places);
	SCOPED(mem_release) struct rest *rests = mem_alloc(places->all.len, sizeof(*rests));

	for (size_t i = 0; i < count; i++)
		census_at(&series->readings[i], (u32)places->all.len - 1);
	vec_for(holding, &series->readings[count - 1].holdings)
		h->bytes += (u64)holding->bytes;
	h->held_growth = rise_of_held(series, places);
	vec_cover(&h->row_places, places->all.len - 1);
	for (u32 place = (u32)places->all.len; place--;) {
		struct rest *rest = &rests[place];
		struct rest *above = &rests[places->all.items[place].parent];

		for (size_t i = 0; i < count; i++) {
			rest->bytes.at[i] += series->readings[i].holdings.items[place].bytes;
			rest->items.at[i] += (s64)series->readings[i].holdings.items[place].items;
			rest->descriptors.at[i] += (s64)series->readings[i].holdings.items[place].descriptors;
		}
		if (!place || (holders[place] == place &&
		               (rest->bytes.at[count - 1] >= MAX((s64)h->bytes / LEAST_PART, LEAST_BYTES) ||
		                grows(h, places, place, rest, count)))) {
			h->row_places.items[place] = place;
			add_row(h, series, places, place, rest);
			continue;
		}
		for (size_t i = 0; i < count; i++) {
			above->bytes.at[i] += rest->bytes.at[i];
			above->items.at[i] += rest->items.at[i];
			above->descriptors.at[i] += rest->descriptors.at[i];
		}
	}
	for (u32 place = 1; place < places->all.len; place++)
		if (!h->row_places.items[place])
			h->row_places.items[place] = h->row_places.items[places->all.items[place].parent];
}

/* The rows are still in falling order of their places. */
static struct holder *row_of(struct holders *h, u32 place)
{
	size_t low = 0;

	for (size_t high = h->rows.len - 1; low < high;) {
		size_t middle = (low + high) / 2;

		if (h->rows.items[middle].place > h->row_places.items[place])
			low = middle + 1;
		else
			high = middle;
	}
	return &h->rows.items[low];
}

static void choose_containers(struct holders *h, const struct series *series, size_t places)
{
	SCOPED(mem_release) u64 *best = mem_alloc(h->rows.len, sizeof(*best));

	for (u32 place = 1; series->count > 1 && place < places; place++) {
		const struct holding *before = &series->readings[series->count - 2].holdings.items[place];
		const struct holding *last = &series->readings[series->count - 1].holdings.items[place];
		struct holder *row = last->longest > before->longest ? row_of(h, place) : NULL;

		/* One that has moved may be freed by the time that it is watched. */
		if (!row || (before->longest && before->length_address != last->length_address) ||
		    last->longest - before->longest <= best[row - h->rows.items])
			continue;
		best[row - h->rows.items] = last->longest - before->longest;
		row->length_address = last->length_address;
	}
}

static void rank_type(struct holder *row, struct named_total total)
{
	for (size_t i = 0; i < MAIN_TYPES; i++) {
		struct named_total other = row->types[i];

		if (total.bytes > other.bytes) {
			row->types[i] = total;
			total = other;
		}
	}
}

static int by_bytes(const void *a, const void *b)
{
	const struct named_total *left = a;
	const struct named_total *right = b;

	return left->bytes != right->bytes ? COMPARE(right->bytes, left->bytes)
	                                   : COMPARE(left->name, right->name);
}

static void total_types(struct holders *h, const struct census *census)
{
	SCOPED(hashmap_free) struct hashmap sums = HASHMAP(struct type_key, struct named_total);

	hashmap_for(struct type_total, total, &census->types) {
		const struct type_key *key = hashmap_key(&census->types, total);
		u32 owners[] = {h->row_places.items[key->place], UINT32_MAX};

		for (size_t i = 0; i < COUNT(owners); i++) {
			struct named_total *sum =
			        hashmap_put(&sums, &(struct type_key){owners[i], key->name});

			*sum = (struct named_total){key->name, sum->count + total->count,
			                            sum->bytes + total->bytes};
		}
	}
	hashmap_for(struct named_total, sum, &sums) {
		u32 place = ((const struct type_key *)hashmap_key(&sums, sum))->place;

		if (place == UINT32_MAX)
			vec_push(&h->types, *sum);
		else
			rank_type(row_of(h, place), *sum);
	}
	vec_sort(&h->types, by_bytes);
}

static int by_rank(const void *a, const void *b)
{
	const struct holder *left = a;
	const struct holder *right = b;

	if (left->grows != right->grows)
		return right->grows - left->grows;
	if (left->grows && left->growth_bytes != right->growth_bytes)
		return COMPARE(right->growth_bytes, left->growth_bytes);
	if (!left->place != !right->place)
		return !left->place - !right->place;
	return left->bytes != right->bytes ? COMPARE(right->bytes, left->bytes)
	                                   : COMPARE(left->place, right->place);
}

void holders_find(struct holders *h, struct series *series, const struct places *places)
{
	*h = (struct holders){0};
	judge_footprint(h, series);
	choose_rows(h, series, places);
	choose_containers(h, series, places->all.len);
	total_types(h, &series->readings[series->count - 1]);
	vec_sort(&h->rows, by_rank);
}

void holders_free(struct holders *h)
{
	vec_free(&h->rows);
	vec_free(&h->types);
	vec_free(&h->row_places);
}

void holders_forget_verdicts(struct holders *h)
{
	memset(h->grows, 0, sizeof(h->grows));
	vec_for(row, &h->rows)
		row->grows = false;
	vec_sort(&h->rows, by_rank);
}
