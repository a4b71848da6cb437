/* The page for a diff. Its timeline has two bins, before and after, and holds nanoseconds on one scale. */
#include <math.h>

#include "page/html.h"
#include "page/page.h"

struct margins {
	double self;
	double total;
	double charged;
};

static void put_header(struct page *page, const struct diff *diff)
{
	text_vec texts = {0};

	json_put_string(page->json, "title", "What got slower or faster");
	vec_push(&texts, diff_describe_side("Before", diff->before));
	vec_push(&texts, diff_describe_side("After", diff->after));
	vec_push(&texts, diff_describe_scale(diff));
	page_describe_patterns(&diff->options.view, &texts);
	page_put_texts(page, "facts", &texts);
	diff_describe_warnings(diff, &texts);
	page_put_texts(page, "warnings", &texts);
	page_put_texts(page, "processes", &texts);
	page_put_texts(page, "threads", &texts);
	json_put_bool(page->json, "knowsTime", diff->before->measure->is_time);
	json_put_string(page->json, "measure", diff->before->measure->noun);
	json_put_real(page->json, "unit",
	              diff->before->measure->is_time || diff->before->measure->is_event
	                      ? 1
	                      : 1 / (double)diff->before->profile->info.period,
	              18);
}

/* A margin on the same side of the change as the verdict, whatever decided that, and however cells round. */
static double margin_of(const struct diff_change *change)
{
	double size = fabs(change->after - change->before);

	if (change->verdict == VERDICT_SLOWER || change->verdict == VERDICT_FASTER)
		return MIN(change->margin, 0.999 * size);
	return MAX(change->margin, 1.001 * size);
}

/* The diff has rows for either functions or lines. A line takes its function's margins, a function the sum.
 */
static void put_margins(struct page *page, const char *key, const id_vec *frames,
                        const struct hashmap *margins)
{
	json_put_array(page->json, key);
	vec_for(id, frames) {
		const struct margins *found = hashmap_find(margins, id);

		if (!found)
			found = hashmap_find(margins, &(u32){view_function(page->reading->profile, *id)});
		yajl_gen_map_open(page->json);
		json_put_real(page->json, "self", found ? found->self : INFINITY, 0);
		json_put_real(page->json, "total", found ? found->total : INFINITY, 0);
		json_put_real(page->json, "charged", found ? found->charged : INFINITY, 0);
		yajl_gen_map_close(page->json);
	}
	yajl_gen_array_close(page->json);
}

static void put_verdicts(struct page *page, const struct diff *diff)
{
	SCOPED(hashmap_free) struct hashmap margins = HASHMAP(u32, struct margins);
	text_vec texts = {0};

	vec_for(row, &diff->rows) {
		u32 frames[] = {row->frame, view_function(page->reading->profile, row->frame)};

		for (size_t i = 0; i < (frames[0] == frames[1] ? 1U : 2U); i++) {
			struct margins *sum = hashmap_put(&margins, &frames[i]);

			sum->self += margin_of(&row->self);
			sum->total += margin_of(&row->total);
			sum->charged += margin_of(&row->charged);
		}
	}
	json_put_map(page->json, "diff");
	json_put_real(page->json, "scale", diff_is_scaled(diff) ? diff->scale : 1, 6);
	json_put_real(page->json, "overall",
	              diff->has_overall ? diff->overall.after / diff->overall.before : NAN, 6);
	diff_describe_headline(diff, &texts);
	page_put_texts(page, "headline", &texts);
	put_margins(page, "functions", &page->functions.ids, &margins);
	put_margins(page, "lines", &page->frames.ids, &margins);
	yajl_gen_map_close(page->json);
}

void html_write_diff(const struct diff *diff, const found_vec *findings, FILE *out)
{
	/* The merged stacks already have just the frames that were asked for. */
	struct view_options view = {.frames = FRAMES_ALL, .granularity = diff->options.view.granularity};
	const struct reading *merged = &diff->merged;
	SCOPED(owner_totals_free) struct owner_totals owners;
	struct page page;

	owner_totals_init(&owners, merged);
	page_init(&page, merged, &view);
	put_header(&page, diff);
	page_put_findings(&page, findings);
	view.granularity = BY_LINE;
	page_add_totals(&page, &owners, &(struct page_view){merged, view}, 1);
	for (size_t i = 0; i < merged->totals.len; i++) {
		const struct read_total *total = &merged->totals.items[i];
		bool after = merged->profile->threads.items[total->thread].tid == MATCH_AFTER;

		page_add_cell(&page, i,
		              (struct time_cell){.bin = after,
		                                 .value = (u64)llround((double)total->weight *
		                                                       (after ? diff->scale : 1))});
	}
	put_verdicts(&page, diff);
	page_begin(out);
	page_finish(&page, "diff", out);
	page_end(out);
}
