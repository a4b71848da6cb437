/*
 * The HTML page. Its data is gzipped and in base64, so no name can ever be taken for markup: a JSON header,
 * a NUL, then unsigned LEB128 numbers. page/payload.js reads both, and says what they hold. Whom each sample
 * is charged to is decided here, by the code that `report` uses; the page only adds up.
 */
#pragma once

#include "analysis/describe.h"
#include "analysis/diff.h"
#include "base/json.h"
#include "export/subset.h"

struct page {
	struct dataset *dataset;
	byte_vec header;
	yajl_gen json; /* Inside the header's map, for the caller to add to. */
	struct subset stacks;
	struct subset frames; /* By line. */
	struct subset functions;
	byte_vec totals;
	byte_vec cells;
	size_t last_total;
};

/* The dataset's frames must be marked: see reading.h. The page opens as `options` say. */
void page_init(struct page *page, struct dataset *dataset, const struct view_options *options);
/* Adds an array of texts to the header, and frees them. */
void page_put_texts(struct page *page, const char *key, text_vec *texts);
/* Appends a line that names the patterns, if any: whoever opens the page did not see the command line. */
void page_describe_patterns(const struct view_options *options, text_vec *texts);
/*
 * Adds the dataset's totals, in their order, as each of the views shows them. `idle` has an enum idle_kind
 * for each, or is empty.
 */
void page_add_totals(struct page *page, const struct owner_totals *owners, const byte_vec *idle,
                     const struct view_options *views, size_t view_count);
/* After the totals: adds the text of their files, which is sought as source_text.h says. */
void page_put_sources(struct page *page, const char *directory);
/* Says how much of a total falls in a bin of the timeline. Totals must not decrease from call to call. */
void page_add_cell(struct page *page, size_t total, u32 bin, u64 value);
/* Writes the page, and frees it. */
void page_finish(struct page *page, FILE *out);

/* The red and blue page. */
void page_write_diff(struct diff *diff, FILE *out);
