#include "page/page.h"

#include "base/cursor.h"
#include "base/text.h"
#include "export/gzip.h"
#include "tables/stats.h"

#define DATA_PLACE "@DATA@"

/* build.mk joins web/ into this file. */
__asm__(".pushsection .rodata\n"
        "page_template: .incbin \"page.html\"\n"
        ".byte 0\n"
        ".popsection");
extern const char page_template[] __attribute__((visibility("hidden")));

/* A colour of the graph, the timeline and the legend, in the order of LOOKS in web/colours.js. */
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

void page_init(struct page *page, const struct reading *reading, const struct view_options *options)
{
	*page = (struct page){.reading = reading, .json = yajl_gen_alloc(NULL)};
	profile_init(&page->stacks);
	yajl_gen_config(page->json, yajl_gen_print_callback, append_text, &page->header);
	yajl_gen_map_open(page->json);
	json_put_bool(page->json, "timed", reading->measure == &measure_time);
	json_put_string(page->json, "mode", profile_mode(reading->profile)->name);
	json_put_bool(page->json, "knowsCosts", !reading->dataset->lacks_states);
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

void page_put_findings(struct page *page, const found_vec *findings)
{
	text_vec texts = {0};

	vec_for(finding, findings)
		vec_push(&texts, mem_string(finding->text));
	page_put_texts(page, "findings", &texts);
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
static enum look look_of_stack(const struct profile *profile, const id_vec *frames, u32 state, enum cost cost)
{
	static const enum look costs[COST_COUNT] = {
	        [COST_INTERPRETER] = LOOK_NATIVE, [COST_NATIVE] = LOOK_NATIVE,
	        [COST_KERNEL] = LOOK_KERNEL,      [COST_RUNNABLE] = LOOK_RUNNABLE,
	        [COST_SLEEPING] = LOOK_SLEEPING,  [COST_GIL_WAIT] = LOOK_GIL_WAIT};
	const struct profile_frame *python =
	        &profile->frames.items[blame_frames(profile, frames, state).python];

	return cost == COST_INTERPRETER && python->kind == FRAME_PYTHON ? look_of_frame(python) : costs[cost];
}

u32 page_add_line(struct page *page, u32 frame)
{
	size_t known = page->frames.ids.len;
	u32 number = subset_add(&page->frames, frame);

	if (number == known)
		subset_add(&page->functions, view_function(page->reading->profile, frame));
	return number;
}

/* The related stack starts at `split`, after its marker. */
static void add_charges(struct page *page, const struct read_total *total, const id_vec *shown, size_t split,
                        enum blame_side side)
{
	struct profile *profile = page->reading->profile;
	bool is_holder = stats_of_holders(page->reading, side);
	size_t begin = is_holder ? split : 0;
	size_t end = is_holder ? shown->len : split;
	id_vec frames = {.items = shown->items + begin, .len = end - begin - (!is_holder && total->role)};
	struct blame blame = blame_frames(profile, &frames, total->state);
	struct blame_mine own = blame_mine(profile, frames.items, frames.len);
	u32 python = blame.python ? blame.python : profile_add_marker(profile, MARKER_NO_PYTHON, NULL);
	u32 charged[] = {python, blame.leaf, own.line, own.call};

	bytes_put_uleb(&page->totals, begin);
	bytes_put_uleb(&page->totals, end);
	for (size_t i = 0; i < COUNT(charged); i++)
		bytes_put_uleb(&page->totals, charged[i] ? page_add_line(page, charged[i]) + 1 : 0);
}

static void add_costs(struct page *page, const struct read_total *total, enum blame_side last_side,
                      id_vec *frames)
{
	const struct profile *profile = page->reading->profile;

	for (enum blame_side side = BLAME_HOLDER; side <= last_side; side++) {
		bool is_holder = stats_of_holders(page->reading, side);

		profile_unfold(profile, is_holder ? total->related : total->stack, frames);

		enum cost cost = blame_cost(profile, frames, total->state, is_holder);

		if (side == BLAME_HOLDER)
			bytes_put_uleb(&page->totals, look_of_stack(profile, frames, total->state, cost));
		bytes_put_uleb(&page->totals, cost);
	}
}

/* The page keeps its stacks apart from the profile's, so that four views of each do not stay in memory. */
static u32 add_stack(struct page *page, const id_vec *frames)
{
	u32 stack = 0;

	vec_for(frame, frames)
		stack = profile_add_stack(&page->stacks, stack, page_add_line(page, *frame) + 1);
	return stack - 1;
}

void page_add_totals(struct page *page, const struct owner_totals *owners, const struct page_view *choices,
                     size_t view_count)
{
	struct profile *profile = page->reading->profile;
	enum blame_side last_side = profile_mode(profile)->shows_holder ? BLAME_WAITER : BLAME_HOLDER;
	SCOPED(mem_release) struct view *views = mem_alloc(view_count, sizeof(*views));
	id_vec frames = {0};

	json_put_int(page->json, "totalCount", (s64)page->reading->totals.len);
	json_put_array(page->json, "sides");
	for (enum blame_side side = BLAME_HOLDER; side <= last_side; side++)
		json_string(page->json, side_names[side]);
	yajl_gen_array_close(page->json);
	json_put_array(page->json, "views");
	for (size_t i = 0; i < view_count; i++) {
		json_string(page->json, view_names[choices[i].options.frames]);
		view_init(&views[i], profile, choices[i].options);
	}
	yajl_gen_array_close(page->json);

	for (size_t position = 0; position < page->reading->totals.len; position++) {
		const struct read_total *total = &page->reading->totals.items[position];

		bytes_put_uleb(&page->totals, owners->positions.items[total->thread]);
		bytes_put_uleb(&page->totals, total->idle);
		add_costs(page, total, last_side, &frames);
		for (size_t i = 0; i < view_count; i++) {
			size_t split = view_list(
			        &views[i], STACKS_OF(&choices[i].reading->totals.items[position]), &frames);

			bytes_put_uleb(&page->totals, add_stack(page, &frames));
			for (enum blame_side side = BLAME_HOLDER; side <= last_side; side++)
				add_charges(page, total, &frames, split, side);
		}
	}
	for (size_t i = 0; i < view_count; i++)
		view_free(&views[i]);
	vec_free(&frames);
}

void page_add_cell(struct page *page, size_t total, struct time_cell cell)
{
	bytes_put_uleb(&page->cells, total - page->last_total);
	bytes_put_uleb(&page->cells, (u32)cell.bin);
	bytes_put_uleb(&page->cells, cell.value);
	bytes_put_uleb(&page->cells, cell.waits);
	bytes_put_uleb(&page->cells, cell.carried);
	page->last_total = total;
}

static void put_lines(struct page *page)
{
	struct profile *profile = page->reading->profile;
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
	struct profile *profile = page->reading->profile;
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

void page_begin(FILE *out)
{
	fwrite(page_template, 1, (size_t)(strstr(page_template, DATA_PLACE) - page_template), out);
}

void page_end(FILE *out)
{
	fputs(strstr(page_template, DATA_PLACE) + strlen(DATA_PLACE), out);
}

/* A line of two words: the name and the data. */
void page_finish(struct page *page, const char *name, FILE *out)
{
	byte_vec *data = &page->header;
	byte_vec packed = {0};

	put_lines(page);
	put_functions(page);
	json_put_int(page->json, "stackCount", (s64)page->stacks.stacks.len - 1);
	yajl_gen_map_close(page->json);
	json_close(page->json);
	vec_push(data, 0);
	for (u32 id = 1; id < page->stacks.stacks.len; id++) {
		bytes_put_uleb(data, id - page->stacks.stacks.items[id].caller);
		bytes_put_uleb(data, page->stacks.stacks.items[id].frame - 1);
	}
	profile_free(&page->stacks);
	for (byte_vec **part = (byte_vec *[]){&page->totals, &page->waits, &page->cells, NULL}; *part;
	     part++) {
		vec_append(data, (*part)->items, (*part)->len);
		vec_free(*part);
	}
	gzip_append(&packed, data->items, data->len);
	put_base64(out, &(byte_vec){.items = (u8 *)name, .len = strlen(name)});
	putc(' ', out);
	put_base64(out, &packed);
	putc('\n', out);

	vec_free(&packed);
	vec_free(&page->header);
	subset_free(&page->frames);
	subset_free(&page->functions);
}
