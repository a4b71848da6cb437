#include "report/awaits.h"

#include "analysis/reading.h"
#include "report/report.h"

/* Of a row, the nearest so many and the outermost. */
#define MOST_CALLERS 3

struct await_row {
	u32 path; /* A stack of my frames alone. */
	u32 call; /* What its innermost awaits, in its heaviest stack. */
	u64 heaviest;
	u64 time;
};

struct awaits {
	VEC(struct await_row) rows; /* Largest first. */
	u64 total;
	u64 outside; /* Has no row, as is so of the next. */
	u64 unsteady;
};

static int by_time(const void *left, const void *right)
{
	const struct await_row *a = left;
	const struct await_row *b = right;

	return a->time != b->time ? COMPARE(b->time, a->time) : COMPARE(a->path, b->path);
}

/* With `any_package`, all but the standard library counts as mine. */
static struct await_row row_of(struct profile *profile, const id_vec *frames, bool any_package)
{
	struct await_row row = {0};

	vec_for(id, frames) {
		const struct profile_frame *frame = &profile->frames.items[*id];

		if (frame->kind != FRAME_PYTHON)
			continue;
		if (origin_of(frame) == ORIGIN_MINE || (any_package && origin_of(frame) != ORIGIN_STDLIB))
			row = (struct await_row){.path = profile_add_stack(profile, row.path, *id)};
		else if (!row.call)
			row.call = *id;
	}
	return row;
}

static void gather(struct awaits *awaits, struct dataset *dataset, const struct view_options *options,
                   bool any_package)
{
	struct profile *profile = &dataset->profile;
	SCOPED(hashmap_free) struct hashmap rows = HASHMAP(u32, struct await_row);
	SCOPED(view_free) struct view view;
	id_vec frames = {0};

	*awaits = (struct awaits){0};
	view_init(&view, profile, (struct view_options){.frames = FRAMES_PYTHON});
	hashmap_for(u64, time, &dataset->awaited) {
		u32 stack = *(const u32 *)hashmap_key(&dataset->awaited, time);

		if (!reading_in_focus(profile, options, stack))
			continue;
		profile_unfold(profile, view_stack(&view, 0, stack), &frames);

		struct await_row found = row_of(profile, &frames, any_package);

		awaits->total += *time;
		if (!found.path) {
			*(profile_leaf(profile, stack)->flags & FRAME_CUT ? &awaits->unsteady
			                                                  : &awaits->outside) += *time;
			continue;
		}

		struct await_row *row = hashmap_put(&rows, &found.path);

		if (*time > row->heaviest)
			*row = (struct await_row){found.path, found.call, *time, row->time};
		row->time += *time;
	}
	hashmap_for(struct await_row, row, &rows)
		vec_push(&awaits->rows, *row);
	vec_sort(&awaits->rows, by_time);
	vec_free(&frames);
}

static void add_row(struct table *table, const struct dataset *dataset, const struct await_row *row,
                    u64 whole)
{
	const struct profile *profile = &dataset->profile;
	const struct profile_stack *at = &profile->stacks.items[row->path];

	table_percent(table, STYLE_STRONG, row->time, whole);
	table_cell(table, STYLE_PLAIN, describe_time((double)row->time));
	table_cell(table, STYLE_PLAIN,
	           mem_format("%.1f", (double)row->time / (double)dataset_covered(dataset)));
	section_name(table, profile, at->frame);
	section_place(table, profile, at->frame);
	table_cell(table, style_of(profile, row->call),
	           row->call ? describe_call(profile, row->call) : mem_string(""));
	for (size_t depth = 0; at->caller; depth++) {
		at = &profile->stacks.items[at->caller];
		if (depth >= MOST_CALLERS && at->caller)
			continue;

		SCOPED(mem_release) char *name = describe_function(profile, at->frame);

		for (int i = 0; i < 3; i++)
			table_cell(table, STYLE_PLAIN, mem_string(""));
		table_cell(table, STYLE_FAINT,
		           mem_format("  %s %s", depth > MOST_CALLERS ? "... from" : "from", name));
		section_place(table, profile, at->frame);
		table_cell(table, STYLE_PLAIN, mem_string(""));
	}
}

static void add_remark(char **text, u64 time, const char *remark)
{
	SCOPED(mem_release) char *amount = describe_time((double)time);

	if (time)
		text_append(text, "%s %s; ", amount, remark);
}

void report_awaits(struct sheet *sheet, struct dataset *dataset, const struct view_options *view,
                   size_t limit)
{
	struct awaits awaits;
	struct table table = {0};
	size_t shown = 0;

	gather(&awaits, dataset, view, false);
	if (!awaits.rows.len)
		gather(&awaits, dataset, view, true);
	if (!awaits.total)
		return;

	u64 whole = awaits.total - awaits.outside - awaits.unsteady;
	u64 rest = whole;
	char *remarks = mem_string("(");

	sheet_heading(sheet,
	              "Awaiting (summed over tasks and greenlets, and apart from the threads' time below)");
	table_column(&table, "SHARE", COLUMN_NUMBER);
	table_column(&table, "TIME", COLUMN_NUMBER);
	table_column(&table, "AT ONCE", COLUMN_EXTRA);
	table_column(&table, "FUNCTION", COLUMN_NAME);
	table_column(&table, "LINE", COLUMN_PATH);
	table_column(&table, "AWAITS", COLUMN_NAME);
	for (; shown < MIN(limit, awaits.rows.len); shown++) {
		add_row(&table, dataset, &awaits.rows.items[shown], whole);
		rest -= awaits.rows.items[shown].time;
	}
	table_finish(&table, sheet);
	add_remark(&remarks, rest, "in more rows, which -n 0 lists");
	add_remark(&remarks, awaits.outside, "more outside my code");
	add_remark(&remarks, awaits.unsteady, "more changed while it was read");
	text_append(&remarks, "--awaiting gives every view of this time)");
	sheet_paragraph(sheet, STYLE_FAINT, remarks);
	vec_free(&awaits.rows);
}

void report_awaits_json(yajl_gen json, struct dataset *dataset, const struct view_options *view)
{
	const struct profile *profile = &dataset->profile;
	struct awaits awaits;

	if (!dataset->awaited.len)
		return;
	gather(&awaits, dataset, view, false);
	json_put_map(json, "awaiting");
	json_put_int(json, "total", (s64)awaits.total);
	json_put_int(json, "outside", (s64)awaits.outside);
	json_put_int(json, "unknown", (s64)awaits.unsteady);
	json_put_array(json, "lines");
	vec_for(row, &awaits.rows) {
		SCOPED(mem_release) char *call = row->call ? describe_call(profile, row->call) : NULL;

		yajl_gen_map_open(json);
		report_put_frame(json, profile, profile->stacks.items[row->path].frame);
		json_put_int(json, "charged", (s64)row->time);
		json_put_string(json, "mostly_in", call);
		json_put_array(json, "callers");
		for (u32 at = profile->stacks.items[row->path].caller; at;
		     at = profile->stacks.items[at].caller) {
			yajl_gen_map_open(json);
			report_put_frame(json, profile, profile->stacks.items[at].frame);
			yajl_gen_map_close(json);
		}
		yajl_gen_array_close(json);
		yajl_gen_map_close(json);
	}
	yajl_gen_array_close(json);
	yajl_gen_map_close(json);
	vec_free(&awaits.rows);
}
