/* The page for a diff. Its timeline has two bins, before and after, and holds nanoseconds on one scale. */
#include <math.h>

#include "export/page.h"

static void put_header(struct page *page, const struct diff *diff)
{
	text_vec texts = {0};

	json_put_string(page->json, "title", "What got slower or faster");
	vec_push(&texts, diff_describe_side("Before", diff->before));
	vec_push(&texts, diff_describe_side("After", diff->after));
	vec_push(&texts, diff_describe_scale(diff));
	page_put_texts(page, "facts", &texts);
	diff_describe_warnings(diff, &texts);
	page_put_texts(page, "warnings", &texts);
	page_put_texts(page, "processes", &texts);
	page_put_texts(page, "threads", &texts);
	json_put_int(page->json, "unit", 1);
	json_put_int(page->json, "view", 0);
	json_put_bool(page->json, "byLine", diff->options.view.granularity == BY_LINE);
	json_put_map(page->json, "noise");
	json_put_real(page->json, "before", diff->noise.before, 3);
	json_put_real(page->json, "after", diff->noise.after, 3);
	json_put_real(page->json, "relative", diff->noise.relative, 12);
	json_put_real(page->json, "deviations", diff->noise.deviations, 2);
	json_put_real(page->json, "least", diff->noise.least, 0);
	json_put_real(page->json, "nativeSlower", diff->noise.native_limit[VERDICT_SLOWER], 0);
	json_put_real(page->json, "nativeFaster", diff->noise.native_limit[VERDICT_FASTER], 0);
	yajl_gen_map_close(page->json);
}

void page_write_diff(struct diff *diff, FILE *out)
{
	struct dataset *merged = &diff->merged;
	SCOPED(owner_totals_free) struct owner_totals owners;
	struct page page;

	owner_totals_init(&owners, merged);
	page_init(&page, merged);
	put_header(&page, diff);
	page_add_totals(&page, &owners, &(struct view_options){.frames = FRAMES_ALL, .granularity = BY_LINE},
	                1);
	for (size_t i = 0; i < merged->totals.len; i++) {
		const struct total *total = &merged->totals.items[i];
		bool after = merged->profile.threads.items[total->thread].tid == MATCH_AFTER;

		page_add_cell(&page, i, after,
		              (u64)llround((double)total->weight * (after ? diff->scale : 1)));
	}
	page_finish(&page, out);
}
