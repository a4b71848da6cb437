#include "tables/waits.h"

#include "reading/marks.h"

bool waits_key_of(const struct reading *reading, const struct read_total *total, struct wait_key *key)
{
	struct profile *profile = reading->profile;

	if (total->state != STATE_SLEEPING || profile->threads.items[total->thread].task)
		return false;
	*key = (struct wait_key){view_line(profile, marks_charged_frame(profile, total->stack)),
	                         profile_label(profile, total->labels, LABEL_WAIT),
	                         profile_label(profile, total->labels, LABEL_PEER)};
	return true;
}

u32 waits_waker_of(const struct reading *reading, const struct read_total *total)
{
	struct profile *profile = reading->profile;
	u32 line = marks_charged_frame(profile, total->related);

	if (!line && profile_leaf(profile, total->related)->flags & FRAME_CUT &&
	    !profile_leaf(profile, total->related)->object)
		line = profile->stacks.items[total->related].frame;
	return view_line(profile, line);
}

char *waits_describe(const struct profile *profile, u32 kind, u32 peer)
{
	return kind ? mem_format("%s%s%s", profile_string(profile, kind), peer ? " " : "",
	                         profile_string(profile, peer))
	            : NULL;
}

char *waits_describe_labels(const struct profile *profile, u32 labels)
{
	return waits_describe(profile, profile_label(profile, labels, LABEL_WAIT),
	                      profile_label(profile, labels, LABEL_PEER));
}

static int longest_wait_first(const void *left, const void *right)
{
	const struct wait_row *a = left;
	const struct wait_row *b = right;

	return a->time != b->time ? COMPARE(b->time, a->time) : COMPARE(a->key.line, b->key.line);
}

static int longest_waker_first(const void *left, const void *right)
{
	const struct waker_row *a = left;
	const struct waker_row *b = right;

	return a->time != b->time ? COMPARE(b->time, a->time) : COMPARE(a->line, b->line);
}

static void add_waker(struct hashmap *wakers, struct hashmap *pairs, u32 line, u32 waiter,
                      const struct read_total *total)
{
	struct waker_row *row = hashmap_put(wakers, &line);
	u64 pair = *(u64 *)hashmap_put(pairs, (u32[]){line, waiter}) += total->weight;

	*row = (struct waker_row){line, pair > row->for_waiter ? waiter : row->waiter,
	                          row->time + total->weight, MAX(row->for_waiter, pair),
	                          .count = row->count + total->waits};
}

static void list_holders(waker_rows *rows, const struct reading *reading)
{
	struct profile *profile = reading->profile;
	SCOPED(hashmap_free) struct hashmap holders = HASHMAP(u32, struct waker_row);
	SCOPED(hashmap_free) struct hashmap pairs = HASHMAP(u32[2], u64);
	SCOPED(hashmap_free) struct hashmap kinds = HASHMAP(u32[2], u64);

	vec_for(total, &reading->held) {
		u32 line = waits_waker_of(reading, total);

		add_waker(&holders, &pairs, line,
		          view_line(profile, marks_charged_frame(profile, total->stack)), total);
		*(u64 *)hashmap_put(&kinds, (u32[]){line, total->labels}) += total->weight;
	}
	hashmap_for(u64, time, &kinds) {
		const u32 *key = hashmap_key(&kinds, time);
		struct waker_row *row = hashmap_put(&holders, key);

		row->labels = 2 * *time > row->time ? key[1] : row->labels;
	}
	hashmap_for(struct waker_row, row, &holders)
		vec_push(rows, *row);
	vec_sort(rows, longest_waker_first);
}

void waits_init(struct waits *waits, const struct reading *reading)
{
	SCOPED(hashmap_free) struct hashmap rows = HASHMAP(struct wait_key, struct wait_row);
	SCOPED(hashmap_free) struct hashmap wakers = HASHMAP(u32, struct waker_row);
	SCOPED(hashmap_free) struct hashmap pairs = HASHMAP(u32[2], u64);
	bool is_known = false;
	struct wait_key key;

	*waits = (struct waits){0};
	vec_for(total, &reading->totals) {
		if (!waits_key_of(reading, total, &key))
			continue;

		struct wait_row *row = hashmap_put(&rows, &key);

		*row = (struct wait_row){key, row->time + total->weight, .count = row->count + total->waits};
		is_known |= total->waits != 0;
		if (total->role == ROLE_WAKER)
			add_waker(&wakers, &pairs, waits_waker_of(reading, total), key.line, total);
	}
	hashmap_for(struct wait_row, row, &rows)
		if (is_known)
			vec_push(&waits->rows, *row);
	hashmap_for(struct waker_row, row, &wakers)
		vec_push(&waits->wakers, *row);
	vec_sort(&waits->rows, longest_wait_first);
	vec_sort(&waits->wakers, longest_waker_first);
	list_holders(&waits->holders, reading);
}

void waits_free(struct waits *waits)
{
	vec_free(&waits->rows);
	vec_free(&waits->wakers);
	vec_free(&waits->holders);
}
