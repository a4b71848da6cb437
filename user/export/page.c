#include "export/page.h"

#include "analysis/blame.h"
#include "base/cursor.h"
#include "export/gzip.h"

#define DATA_PLACE "@DATA@"

/* build.mk joins page/ into this file. */
__asm__(".pushsection .rodata\n"
        "page_template: .incbin \"page.html\"\n"
        ".byte 0\n"
        ".popsection");
extern const char page_template[] __attribute__((visibility("hidden")));

static void append_text(void *bytes, const char *text, size_t size)
{
	vec_append((byte_vec *)bytes, text, size);
}

void page_init(struct page *page, struct dataset *dataset)
{
	*page = (struct page){.dataset = dataset, .json = yajl_gen_alloc(NULL)};
	yajl_gen_config(page->json, yajl_gen_print_callback, append_text, &page->header);
	yajl_gen_map_open(page->json);
	json_put_bool(page->json, "timed", dataset_is_timed(dataset));
	json_put_string(page->json, "mode", profile_mode(&dataset->profile)->name);
}

void page_put_texts(struct page *page, const char *key, text_vec *texts)
{
	json_put_array(page->json, key);
	vec_for(text, texts)
		json_string(page->json, *text);
	yajl_gen_array_close(page->json);
	text_vec_free(texts);
}

void page_add_totals(struct page *page, const struct owner_totals *owners, const struct view_options *options,
                     size_t view_count)
{
	struct profile *profile = &page->dataset->profile;
	u32 no_python = profile_add_marker(profile, MARKER_NO_PYTHON, NULL);
	SCOPED(mem_release) struct view *views = mem_alloc(view_count, sizeof(*views));
	id_vec frames = {0};

	json_put_int(page->json, "viewCount", (s64)view_count);
	for (size_t i = 0; i < view_count; i++)
		view_init(&views[i], profile, options[i]);
	vec_for(total, &page->dataset->totals) {
		profile_unfold(profile, total->stack, &frames);
		bytes_put_uleb(&page->totals, owners->positions.items[total->thread]);
		bytes_put_uleb(&page->totals, blame_cost(profile, &frames, total->state, BLAME_HOLDER));
		for (size_t i = 0; i < view_count; i++) {
			u32 stack = view_stack(&views[i], total->thread, total->stack);

			profile_unfold(profile, stack, &frames);

			struct blame blame = blame_frames(profile, &frames, total->state, BLAME_HOLDER);

			bytes_put_uleb(&page->totals,
			               subset_add_stack(&page->stacks, &page->frames, profile, stack));
			bytes_put_uleb(&page->totals, blame.begin);
			bytes_put_uleb(&page->totals,
			               subset_add(&page->frames, blame.python ? blame.python : no_python));
			bytes_put_uleb(&page->totals,
			               blame.leaf ? subset_add(&page->frames, blame.leaf) + 1 : 0);
		}
	}
	for (size_t i = 0; i < view_count; i++)
		view_free(&views[i]);
	vec_free(&frames);
}

void page_add_cell(struct page *page, size_t total, u32 bin, u64 value)
{
	bytes_put_uleb(&page->cells, total - page->last_total);
	bytes_put_uleb(&page->cells, bin);
	bytes_put_uleb(&page->cells, value);
	page->last_total = total;
}

static void put_frames(struct page *page)
{
	struct profile *profile = &page->dataset->profile;
	yajl_gen json = page->json;

	json_put_array(json, "lines");
	vec_for(id, &page->frames.ids) {
		SCOPED(mem_release) char *place = describe_place(profile, *id);

		yajl_gen_map_open(json);
		json_put_int(json, "owner", subset_add(&page->functions, view_function(profile, *id)));
		json_put_int(json, "line", profile->frames.items[*id].line);
		json_put_string(json, "place", place);
		yajl_gen_map_close(json);
	}
	yajl_gen_array_close(json);
	json_put_array(json, "functions");
	vec_for(id, &page->functions.ids) {
		SCOPED(mem_release) char *place = describe_place(profile, *id);

		yajl_gen_map_open(json);
		json_put_string(json, "name", profile_string(profile, profile->frames.items[*id].name));
		json_put_string(json, "place", place);
		json_put_int(json, "kind", profile->frames.items[*id].kind);
		yajl_gen_map_close(json);
	}
	yajl_gen_array_close(json);
}

static void put_base64(FILE *out, const byte_vec *bytes)
{
	static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

	for (size_t at = 0; at < bytes->len; at += 3) {
		size_t count = MIN(3, bytes->len - at);
		u32 group = 0;

		for (size_t i = 0; i < count; i++)
			group |= (u32)bytes->items[at + i] << (16 - 8 * i);
		for (size_t i = 0; i < 4; i++)
			putc_unlocked(i <= count ? digits[group >> (18 - 6 * i) & 63] : '=', out);
	}
}

void page_finish(struct page *page, FILE *out)
{
	const char *place = strstr(page_template, DATA_PLACE);
	byte_vec *data = &page->header;
	byte_vec packed = {0};

	put_frames(page);
	json_put_int(page->json, "stackCount", (s64)page->stacks.ids.len);
	json_put_int(page->json, "totalCount", (s64)page->dataset->totals.len);
	yajl_gen_map_close(page->json);
	json_close(page->json);
	vec_push(data, 0);
	for (u32 i = 0; i < page->stacks.ids.len; i++) {
		struct profile_stack stack = page->dataset->profile.stacks.items[page->stacks.ids.items[i]];

		bytes_put_uleb(data, (u64)(i - subset_number(&page->stacks, stack.caller)));
		bytes_put_uleb(data, (u64)subset_number(&page->frames, stack.frame));
	}
	vec_append(data, page->totals.items, page->totals.len);
	vec_append(data, page->cells.items, page->cells.len);
	gzip_append(&packed, data->items, data->len);

	fwrite(page_template, 1, (size_t)(place - page_template), out);
	put_base64(out, &packed);
	fputs(place + strlen(DATA_PLACE), out);

	vec_free(&packed);
	vec_free(&page->header);
	vec_free(&page->totals);
	vec_free(&page->cells);
	subset_free(&page->stacks);
	subset_free(&page->frames);
	subset_free(&page->functions);
}
