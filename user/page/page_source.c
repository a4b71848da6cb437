/* The text of the sampled files, for the page's tab "Source". */
#include "page/page.h"
#include "tables/source_text.h"

static void put_file(struct page *page, const struct source_finder *finder, u32 file)
{
	const struct profile *profile = page->reading->profile;
	SCOPED(source_free) struct source source;

	source_find(&source, finder, file, 0);
	yajl_gen_map_open(page->json);
	json_put_string(page->json, "path", profile_string(profile, file));
	json_put_string(page->json, "remark", source.remark ? source.remark : "");
	page_put_texts(page, "text", &source.lines);
	json_put_array(page->json, "lines");
	for (size_t i = 0; i < page->frames.ids.len; i++) {
		const struct profile_frame *frame = &profile->frames.items[page->frames.ids.items[i]];

		if (frame->file == file && frame->line)
			yajl_gen_integer(page->json, (long long)i);
	}
	yajl_gen_array_close(page->json);
	yajl_gen_map_close(page->json);
}

void page_put_sources(struct page *page, const char *directory)
{
	SCOPED(source_finder_free) struct source_finder finder;
	SCOPED(subset_free) struct subset files = {0};

	source_finder_init(&finder, page->reading, directory);
	vec_for(id, &page->frames.ids)
		if (page->reading->profile->frames.items[*id].line)
			subset_add(&files, page->reading->profile->frames.items[*id].file);
	json_put_array(page->json, "sources");
	vec_for(file, &files.ids)
		put_file(page, &finder, *file);
	yajl_gen_array_close(page->json);
}
