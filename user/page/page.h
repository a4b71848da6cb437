/*
 * One part of the HTML page's data. A part is gzipped and in base64, so no name can ever be taken for markup:
 * a JSON header, a NUL, then unsigned LEB128 numbers. web/payload.js reads both, and says what they hold.
 * Whom each sample is charged to is decided here, by the code that `report` uses; the page only adds up.
 */
#pragma once

#include "base/json.h"
#include "export/subset.h"
#include "findings/findings.h"
#include "tables/describe.h"

struct page {
	const struct reading *reading;
	byte_vec header;
	yajl_gen json; /* Inside the header's map, for the caller to add to. */
	struct profile
	        stacks; /* Only its stacks are used. Their frames are positions in `frames`, plus one. */
	struct subset frames; /* By line. */
	struct subset functions;
	byte_vec totals;
	byte_vec waits; /* Two numbers for each total, or none. */
	byte_vec cells;
	size_t last_total;
};

/* A choice of frames, and the reading whose stacks it shows. */
struct page_view {
	const struct reading *reading;
	struct view_options options;
};

/* What comes before the parts, and after them. */
void page_begin(FILE *out);
void page_end(FILE *out);

/* The page opens as `options` say. */
void page_init(struct page *page, const struct reading *reading, const struct view_options *options);
/* Adds an array of texts to the header, and frees them. */
void page_put_texts(struct page *page, const char *key, text_vec *texts);
void page_put_findings(struct page *page, const found_vec *findings);
/* Appends a line that names the patterns, if any: whoever opens the page did not see the command line. */
void page_describe_patterns(const struct view_options *options, text_vec *texts);
/* Adds the reading's totals, in their order, as each of the views shows them. */
void page_add_totals(struct page *page, const struct owner_totals *owners, const struct page_view *views,
                     size_t view_count);
/* Returns the position of a frame among the page's lines. */
u32 page_add_line(struct page *page, u32 frame);
/* After the totals: adds the text of their files, which is sought as source_text.h says. */
void page_put_sources(struct page *page, const char *directory);
/* Says how much of a total falls in a bin of the timeline. Totals must not decrease from call to call. */
void page_add_cell(struct page *page, size_t total, struct time_cell cell);
/* Writes the part, and frees it. The name is what the page's switch calls it. */
void page_finish(struct page *page, const char *name, FILE *out);
