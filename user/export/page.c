#include "export/page.h"

#include "analysis/blame.h"
#include "analysis/tidy.h"
#include "base/cursor.h"
#include "base/text.h"
#include "export/gzip.h"

#define DATA_PLACE "@DATA@"

/* build.mk joins page/ into this file. */
__asm__(".pushsection .rodata\n"
        "page_template: .incbin \"page.html\"\n"
        ".byte 0\n"
        ".popsection");
extern const char page_template[] __attribute__((visibility("hidden")));

/* A colour of the graph, the timeline and the legend, in the order of LOOKS in page/colours.js. */
enum look {
	LOOK_MINE,
	LOOK_LIBRARY,
	LOOK_STDLIB,
	LOOK_NATIVE,
	LOOK_KERNEL,
	LOOK_RUNNABLE,
	LOOK_SLEEPING,
	LOOK_GIL_WAIT,
	LOOK_OTHER,
};

static const char *const view_names[] = {
        [FRAMES_MIXED] = "mixed", [FRAMES_PYTHON] = "python", [FRAMES_ALL] = "all", [FRAMES_MINE] = "mine"};
static const char *const side_names[] = {[BLAME_HOLDER] = "holders", [BLAME_WAITER] = "waiters"};

static void append_text(void *bytes, const char *text, size_t size)
{
	vec_append((byte_vec *)bytes, text, size);
}

void page_init(struct page *page, struct dataset *dataset, const struct view_options *options)
{
	*page = (struct page){.dataset = dataset, .json = yajl_gen_alloc(NULL)};
	yajl_gen_config(page->json, yajl_gen_print_callback, append_text, &page->header);
	yajl_gen_map_open(page->json);
	json_put_bool(page->json, "timed", dataset_is_timed(dataset));
	json_put_string(page->json, "mode", profile_mode(&dataset->profile)->name);
	json_put_string(page->json, "frames", view_names[options->frames]);
	json_put_bool(page->json, "byLine", options->granularity == BY_LINE);
	json_put_bool(page->json, "showsIdle", options->show_idle);
}

void page_put_texts(struct page *page, const char *key, text_vec *texts)
{
	json_put_array(page->json, key);
	vec_for(text, texts)
		json_string(page->json, *text);
	yajl_gen_array_close(page->json);
	text_vec_free(texts);
}

void page_describe_patterns(const struct view_options *options, text_vec *texts)
{
	const struct patterns *lists[] = {&options->mine, &options->focus, &options->hide};
	static const char *const flags[] = {"--mine", "--focus", "--hide"};
	SCOPED(mem_release) char *given = mem_string("Made with");
	size_t count = 0;

	for (size_t i = 0; i < COUNT(lists); i++)
		for (const char *const *pattern = lists[i]->items; *pattern; pattern++, count++)
			text_append(&given, " %s %s", flags[i], *pattern);
	if (count)
		vec_push(texts, text_printable(given, strlen(given)));
}

static enum look look_of_frame(const struct profile_frame *frame)
{
	static const enum look origins[] = {[ORIGIN_NONE] = LOOK_LIBRARY,
	                                    [ORIGIN_MINE] = LOOK_MINE,
	                                    [ORIGIN_LIBRARY] = LOOK_LIBRARY,
	                                    [ORIGIN_STDLIB] = LOOK_STDLIB};

	if (frame->kind == FRAME_PYTHON)
		return origins[origin_of(frame)];
	if (frame->kind != FRAME_MARKER)
		return frame->kind == FRAME_KERNEL ? LOOK_KERNEL : LOOK_NATIVE;
	if (frame->marker == MARKER_GIL_WAIT || frame->marker == MARKER_GIL_HOLDER)
		return LOOK_GIL_WAIT;
	if (frame->marker == MARKER_RUNNABLE)
		return LOOK_RUNNABLE;
	return frame->marker == MARKER_SLEEPING ? LOOK_SLEEPING : LOOK_OTHER;
}

/* The timeline shows the kind of time, and where the interpreter runs, whose code it runs. */
static enum look look_of_stack(const struct profile *profile, const id_vec *frames, u32 state)
{
	static const enum look costs[COST_COUNT] = {
	        [COST_INTERPRETER] = LOOK_NATIVE, [COST_NATIVE] = LOOK_NATIVE,
	        [COST_KERNEL] = LOOK_KERNEL,      [COST_RUNNABLE] = LOOK_RUNNABLE,
	        [COST_SLEEPING] = LOOK_SLEEPING,  [COST_GIL_WAIT] = LOOK_GIL_WAIT};
	enum cost cost = blame_cost(profile, frames, state, BLAME_HOLDER);
	const struct profile_frame *python =
	        &profile->frames.items[blame_frames(profile, frames, state, BLAME_HOLDER).python];

	return cost == COST_INTERPRETER && python->kind == FRAME_PYTHON ? look_of_frame(python) : costs[cost];
}

static void add_charges(struct page *page, const id_vec *frames, u32 state, enum blame_side side)
{
	struct profile *profile = &page->dataset->profile;
	struct blame blame = blame_frames(profile, frames, state, side);
	struct blame_mine own = blame_mine(profile, frames->items + blame.begin, blame.end - blame.begin);
	u32 python = blame.python ? blame.python : profile_add_marker(profile, MARKER_NO_PYTHON, NULL);
	u32 charged[] = {python, blame.leaf, own.line, own.call};

	bytes_put_uleb(&page->totals, blame.begin);
	bytes_put_uleb(&page->totals, blame.end);
	for (size_t i = 0; i < COUNT(charged); i++)
		bytes_put_uleb(&page->totals, charged[i] ? subset_add(&page->frames, charged[i]) + 1 : 0);
}

void page_add_totals(struct page *page, const struct owner_totals *owners, const byte_vec *idle,
                     const struct view_options *options, size_t view_count)
{
	struct profile *profile = &page->dataset->profile;
	enum blame_side last_side = profile_mode(profile)->shows_holder ? BLAME_WAITER : BLAME_HOLDER;
	SCOPED(mem_release) struct view *views = mem_alloc(view_count, sizeof(*views));
	id_vec folded = {0};
	id_vec frames = {0};

	tidy_fold_imports(page->dataset, &folded);
	json_put_int(page->json, "totalCount", (s64)page->dataset->totals.len);
	json_put_array(page->json, "sides");
	for (enum blame_side side = BLAME_HOLDER; side <= last_side; side++)
		json_string(page->json, side_names[side]);
	yajl_gen_array_close(page->json);
	json_put_array(page->json, "views");
	for (size_t i = 0; i < view_count; i++) {
		json_string(page->json, view_names[options[i].frames]);
		view_init(&views[i], profile, options[i]);
	}
	yajl_gen_array_close(page->json);

	vec_for(total, &page->dataset->totals) {
		size_t position = (size_t)(total - page->dataset->totals.items);

		profile_unfold(profile, total->stack, &frames);
		bytes_put_uleb(&page->totals, owners->positions.items[total->thread]);
		bytes_put_uleb(&page->totals, look_of_stack(profile, &frames, total->state));
		bytes_put_uleb(&page->totals, idle->len && idle->items[position]);
		for (enum blame_side side = BLAME_HOLDER; side <= last_side; side++)
			bytes_put_uleb(&page->totals, blame_cost(profile, &frames, total->state, side));
		for (size_t i = 0; i < view_count; i++) {
			u32 stack = view_stack(&views[i], total->thread,
			                       options[i].frames == FRAMES_ALL ? total->stack
			                                                       : folded.items[position]);

			bytes_put_uleb(&page->totals,
			               subset_add_stack(&page->stacks, &page->frames, profile, stack));
			profile_unfold(profile, stack, &frames);
			for (enum blame_side side = BLAME_HOLDER; side <= last_side; side++)
				add_charges(page, &frames, total->state, side);
		}
	}
	for (size_t i = 0; i < view_count; i++)
		view_free(&views[i]);
	vec_free(&folded);
	vec_free(&frames);
	vec_for(id, &page->frames.ids)
		subset_add(&page->functions, view_function(profile, *id));
}

void page_add_cell(struct page *page, size_t total, u32 bin, u64 value)
{
	bytes_put_uleb(&page->cells, total - page->last_total);
	bytes_put_uleb(&page->cells, bin);
	bytes_put_uleb(&page->cells, value);
	page->last_total = total;
}

static void put_lines(struct page *page)
{
	struct profile *profile = &page->dataset->profile;
	yajl_gen json = page->json;

	json_put_array(json, "lines");
	vec_for(id, &page->frames.ids) {
		SCOPED(mem_release) char *place = describe_place(profile, *id);
		struct profile_frame frame = profile->frames.items[*id];
		SCOPED(mem_release)
		char *label = frame.line ? mem_format("%u", frame.line)
		                         : mem_string(frame.flags & FRAME_NO_LINE ? "?" : "");

		yajl_gen_map_open(json);
		json_put_int(json, "owner", subset_number(&page->functions, view_function(profile, *id)));
		json_put_string(json, "label", label);
		json_put_string(json, "place", place);
		yajl_gen_map_close(json);
	}
	yajl_gen_array_close(json);
}

/* The name of the row that mine.h's packages have for the frame, as a string id; 0 if it is not Python. */
static u32 package_of(struct profile *profile, struct profile_frame frame)
{
	if (frame.kind != FRAME_PYTHON)
		return frame.marker == MARKER_NO_PYTHON ? frame.name : 0;
	if (origin_of(&frame) == ORIGIN_MINE)
		return profile_add_string(profile, "my code");

	SCOPED(mem_release) char *name = origin_package(profile_string(profile, frame.file));

	return profile_add_string(profile, *name ? name : "[unknown]");
}

static void put_functions(struct page *page)
{
	struct profile *profile = &page->dataset->profile;
	/* A library may have the name of a standard module, so a package is a name and a look. */
	SCOPED(subset_free) struct subset packages = {0};
	const u32 looks = LOOK_OTHER + 1;
	yajl_gen json = page->json;

	json_put_array(json, "functions");
	vec_for(id, &page->functions.ids) {
		SCOPED(mem_release) char *name = describe_function(profile, *id);
		SCOPED(mem_release) char *place = describe_place(profile, *id);
		SCOPED(mem_release) char *call = describe_call(profile, *id);
		enum look look = look_of_frame(&profile->frames.items[*id]);
		u32 package = package_of(profile, profile->frames.items[*id]);
		const struct profile_frame *frame = &profile->frames.items[*id];

		yajl_gen_map_open(json);
		json_put_string(json, "name", name);
		json_put_string(json, "place", place);
		json_put_string(json, "call", call);
		if (frame->kind == FRAME_PYTHON && frame->alias)
			json_put_string(json, "definedAs", profile_string(profile, frame->alias));
		json_put_int(json, "look", look);
		json_put_int(json, "package",
		             package ? (s64)subset_add(&packages, package * looks + look) : -1);
		yajl_gen_map_close(json);
	}
	yajl_gen_array_close(json);
	json_put_array(json, "packages");
	vec_for(package, &packages.ids) {
		yajl_gen_map_open(json);
		json_put_string(json, "name", profile_string(profile, *package / looks));
		json_put_int(json, "look", *package % looks);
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

	put_lines(page);
	put_functions(page);
	json_put_int(page->json, "stackCount", (s64)page->stacks.ids.len);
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
