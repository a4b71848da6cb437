#include "page/page_waits.h"

#include "base/cursor.h"
#include "reading/marks.h"
#include "tables/waits.h"

#define MOST_STALLS 2000

static s64 line_number(struct page *page, u32 line)
{
	return line ? (s64)page_add_line(page, line) : -1;
}

static void add_holders(struct page *page, const struct reading *shown)
{
	SCOPED(waits_free) struct waits waits;

	waits_init(&waits, shown);
	json_put_array(page->json, "holders");
	vec_for(row, &waits.holders) {
		SCOPED(mem_release) char *what = waits_describe_labels(page->reading->profile, row->labels);

		yajl_gen_map_open(page->json);
		json_put_int(page->json, "line", line_number(page, row->line));
		json_put_int(page->json, "time", (s64)row->time);
		json_put_int(page->json, "count", (s64)row->count);
		json_put_string(page->json, "what", what ? what : "");
		yajl_gen_map_close(page->json);
	}
	yajl_gen_array_close(page->json);
}

void page_add_waits(struct page *page, const struct reading *shown)
{
	const struct reading *reading = page->reading;
	SCOPED(hashmap_free) struct hashmap rows = HASHMAP(struct wait_key, u32);
	struct wait_key key;

	add_holders(page, shown);
	json_put_array(page->json, "waits");
	vec_for(total, &reading->totals) {
		bool is_wait = waits_key_of(reading, total, &key);
		u32 *row = is_wait ? hashmap_put(&rows, &key) : &(u32){0};

		if (is_wait && !*row) {
			SCOPED(mem_release) char *what = waits_describe(reading->profile, key.kind, key.peer);

			*row = (u32)rows.len;
			yajl_gen_map_open(page->json);
			json_put_int(page->json, "line", line_number(page, key.line));
			json_put_string(page->json, "what", what ? what : "unknown");
			yajl_gen_map_close(page->json);
		}
		bytes_put_uleb(&page->waits, *row);
		bytes_put_uleb(&page->waits,
		               is_wait && total->role == ROLE_WAKER
		                       ? (u64)(line_number(page, waits_waker_of(reading, total)) + 2)
		                       : 0);
	}
	yajl_gen_array_close(page->json);
}

void page_add_stalls(struct page *page, const struct stalls *stalls, const struct owner_totals *owners)
{
	struct profile *profile = page->reading->profile;

	json_put_int(page->json, "stallCount", (s64)stalls->count);
	json_put_array(page->json, "stalls");
	for (size_t i = 0; i < MIN(stalls->found.len, MOST_STALLS); i++) {
		const struct stall *stall = &stalls->found.items[i];
		SCOPED(mem_release) char *what = stall_describe(profile, stall);
		u32 line = marks_charged_frame(profile, stall->stack);

		yajl_gen_map_open(page->json);
		json_put_int(page->json, "began",
		             (s64)(stall->began - dataset_start(page->reading->dataset)));
		json_put_int(page->json, "duration", (s64)stall->duration);
		json_put_int(page->json, "alike", (s64)stall->alike);
		json_put_string(page->json, "what", what);
		json_put_int(page->json, "line", line_number(page, line ? view_line(profile, line) : 0));
		json_put_int(page->json, "thread", owners->positions.items[stall->thread]);
		yajl_gen_map_close(page->json);
	}
	yajl_gen_array_close(page->json);
}
