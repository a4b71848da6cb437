#include "report/awaits.h"

#include "reading/blame.h"
#include "report/json_frame.h"

/* Of a row, the nearest so many and the outermost. */
#define MOST_CALLERS 3

struct await_row {
	u32 path; /* A stack of my frames alone. */
	u32 call; /* What its innermost awaits, in its heaviest stack. */
	u32 peer; /* A string. */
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
	const u32 *after_mine = frames->items + blame_charged(profile, frames->items, frames->len);
	struct await_row row = {0};

	vec_for(id, frames) {
		const struct profile_frame *frame = &profile->frames.items[*id];

		if (frame->kind != FRAME_PYTHON || frame->flags & FRAME_PASSES_ON)
			continue;
		if ((origin_of(frame) == ORIGIN_MINE && id < after_mine) ||
		    (any_package && origin_of(frame) != ORIGIN_STDLIB))
			row = (struct await_row){.path = profile_add_stack(profile, row.path, *id)};
		else if (!row.call)
			row.call = *id;
	}
	return row;
}

static void gather(struct awaits *awaits, const struct reading *reading, bool any_package)
{
	struct profile *profile = reading->profile;
	SCOPED(hashmap_free) struct hashmap rows = HASHMAP(u32[2], struct await_row);
	SCOPED(hashmap_free) struct hashmap stacks = HASHMAP(u32[2], u64);
	SCOPED(view_free) struct view view;
	id_vec frames = {0};

	*awaits = (struct awaits){0};
	view_init(&view, profile, (struct view_options){.frames = FRAMES_PYTHON});
	vec_for(total, &reading->awaited)
		*(u64 *)hashmap_put(
		        &stacks, (u32[]){total->stack, profile_label(profile, total->labels, LABEL_PEER)}) +=
		        total->weight;
	hashmap_for(u64, time, &stacks) {
		u32 stack = ((const u32 *)hashmap_key(&stacks, time))[0];
		u32 peer = ((const u32 *)hashmap_key(&stacks, time))[1];

		profile_unfold(profile, view_stack(&view, 0, stack), &frames);

		struct await_row found = row_of(profile, &frames, any_package);

		awaits->total += *time;
		if (!found.path) {
			*(profile_leaf(profile, stack)->flags & FRAME_CUT ? &awaits->unsteady
			                                                  : &awaits->outside) += *time;
			continue;
		}

		struct await_row *row = hashmap_put(&rows, (u32[]){found.path, peer});

		if (*time > row->heaviest)
			*row = (struct await_row){found.path, found.call, peer, *time, row->time};
		row->time += *time;
	}
	hashmap_for(struct await_row, row, &rows)
		vec_push(&awaits->rows, *row);
	vec_sort(&awaits->rows, by_time);
	vec_free(&frames);
}

static void add_row(struct table *table, const struct reading *reading, const struct await_row *row,
                    u64 whole)
{
	const struct profile *profile = reading->profile;
	const struct profile_stack *at = &profile->stacks.items[row->path];
	char *call = row->call ? describe_call(profile, row->call) : mem_string("");

	if (row->peer)
		text_append(&call, ", socket %s", profile_string(profile, row->peer));
	table_percent(table, STYLE_STRONG, row->time, whole);
	table_cell(table, STYLE_PLAIN, time_text(row->time));
	table_cell(table, STYLE_PLAIN,
	           mem_format("%.1f", (double)row->time / (double)dataset_covered(reading->dataset)));
	section_name(table, profile, at->frame);
	section_place(table, profile, at->frame);
	table_cell(table, style_of(profile, row->call), call);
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
	SCOPED(mem_release) char *amount = time_text(time);

	if (time)
		text_append(text, "%s %s; ", amount, remark);
}

u64 report_longest_await(const struct reading *reading)
{
	struct awaits awaits;

	gather(&awaits, reading, false);

	u64 time = awaits.rows.len ? awaits.rows.items->time : 0;

	vec_free(&awaits.rows);
	return time;
}

void report_awaits(struct sheet *sheet, const struct reading *reading, size_t limit)
{
	struct awaits awaits;
	struct table table = {0};
	size_t shown = 0;

	gather(&awaits, reading, false);
	if (!awaits.rows.len)
		gather(&awaits, reading, true);
	if (!awaits.total)
		return;

	u64 rest = awaits.total - awaits.outside - awaits.unsteady;
	char *remarks = mem_string("(");

	sheet_heading(sheet, "Awaiting (summed over tasks and greenlets, and apart from the threads' time)");
	table_column(&table, "SHARE", COLUMN_NUMBER);
	table_column(&table, "TIME", COLUMN_NUMBER);
	table_column(&table, "AT ONCE", COLUMN_EXTRA);
	table_column(&table, "FUNCTION", COLUMN_NAME);
	table_column(&table, "LINE", COLUMN_PATH);
	table_column(&table, "AWAITS", COLUMN_NAME);
	for (; shown < MIN(limit, awaits.rows.len); shown++) {
		add_row(&table, reading, &awaits.rows.items[shown], awaits.total);
		rest -= awaits.rows.items[shown].time;
	}
	table_finish(&table, sheet);
	add_remark(&remarks, rest, "in more rows, which -n 0 lists");
	add_remark(&remarks, awaits.outside, "more outside my code");
	add_remark(&remarks, reading->idle.awaited, "of idle tasks is left out");
	add_remark(&remarks, awaits.unsteady, "more is unknown: not sampled, or changed while it was read");
	text_append(&remarks, "--awaiting gives every view of this time)");
	sheet_paragraph(sheet, STYLE_FAINT, remarks);
	vec_free(&awaits.rows);
}

void report_awaits_json(yajl_gen json, const struct reading *reading)
{
	const struct profile *profile = reading->profile;
	struct awaits awaits;

	if (!reading->dataset->awaited.totals.len)
		return;
	gather(&awaits, reading, false);
	json_put_map(json, "awaiting");
	json_put_int(json, "total", (s64)awaits.total);
	json_put_int(json, "outside", (s64)awaits.outside);
	json_put_int(json, "idle", (s64)reading->idle.awaited);
	json_put_int(json, "unknown", (s64)awaits.unsteady);
	json_put_array(json, "lines");
	vec_for(row, &awaits.rows) {
		SCOPED(mem_release) char *call = row->call ? describe_call(profile, row->call) : NULL;

		yajl_gen_map_open(json);
		report_put_frame(json, profile, profile->stacks.items[row->path].frame);
		json_put_int(json, "charged", (s64)row->time);
		json_put_string(json, "mostly_in", call);
		json_put_known(json, "peer", profile_string(profile, row->peer));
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
