#include "report/stall_list.h"

#include <inttypes.h>

#include "base/moment.h"
#include "base/text.h"
#include "reading/marks.h"
#include "report/json_frame.h"

#define MOST_STACKS 3
#define MOST_FRAMES 12

void report_mention_stalls(struct sheet *sheet, const struct stalls *stalls)
{
	if (!stalls->found.len)
		return;

	const struct profile *profile = stalls->profile;
	const struct stall *longest = stalls->found.items;
	SCOPED(mem_release) char *time = time_text(longest->duration);
	u32 frame = marks_charged_frame(profile, longest->stack);
	SCOPED(mem_release)
	char *line = profile->frames.items[frame].flags & FRAME_NO_LINE ? describe_function(profile, frame)
	                                                                : describe_name(profile, frame);
	SCOPED(mem_release) char *what = stall_describe(profile, longest);

	sheet_new_line(sheet);
	sheet_paragraph(sheet, STYLE_PLAIN,
	                mem_format("%" PRIu64 " stall%s (see --stalls); the longest is %s%s%s (%s)",
	                           stalls->count, stalls->count == 1 ? "" : "s", time, *line ? " in " : "",
	                           line, what));
}

static void add_table(struct sheet *sheet, const struct stalls *stalls, size_t count)
{
	const struct profile *profile = stalls->profile;
	struct table table = {0};

	table_column(&table, "LASTED", COLUMN_NUMBER);
	table_column(&table, "BEGAN", COLUMN_NUMBER);
	table_column(&table, "COUNT", COLUMN_NUMBER);
	table_column(&table, "TID", COLUMN_EXTRA);
	table_column(&table, "WHAT", COLUMN_SOURCE);
	table_column(&table, "FUNCTION", COLUMN_NAME);
	table_column(&table, "LINE", COLUMN_PATH);
	for (const struct stall *stall = stalls->found.items; stall < stalls->found.items + count; stall++) {
		u32 line = marks_charged_frame(profile, stall->stack);

		table_cell(&table, STYLE_STRONG, time_text(stall->duration));
		table_cell(&table, STYLE_PLAIN, moment_clock_text(stall->began));
		table_cell(&table, STYLE_PLAIN, mem_format("%" PRIu64, stall->alike));
		table_cell(&table, STYLE_PLAIN, mem_format("%u", profile->threads.items[stall->thread].tid));
		table_cell(&table, STYLE_PLAIN, stall_describe(profile, stall));
		section_name(&table, profile, line);
		section_place(&table, profile, line);
	}
	table_finish(&table, sheet);
}

static void add_stack(struct sheet *sheet, struct view *view, const struct stall *stall)
{
	const struct profile *profile = view->profile;
	SCOPED(mem_release) char *time = time_text(stall->duration);
	SCOPED(mem_release) char *what = stall_describe(profile, stall);
	SCOPED(mem_release) char *began = moment_clock_text(stall->began);
	SCOPED(mem_release)
	char *title = mem_format("%s, %s at %s in thread \"%s\"; %" PRIu64 " at this line", what, time, began,
	                         profile_thread_name(profile, stall->thread), stall->alike);
	SCOPED(tidier_free)
	struct tidier tidier = {view->profile, .folds = view->options.frames != FRAMES_ALL};
	u32 stack = tidy_stack(&tidier, stall->stack, true, stall->labels);
	size_t shown = 0;
	size_t more = 0;

	sheet_heading(sheet, title);
	for (u32 at = view_stack(view, stall->thread, stack); at; at = profile->stacks.items[at].caller) {
		u32 frame = profile->stacks.items[at].frame;
		const struct profile_frame *own = &profile->frames.items[frame];

		/* The title says what the kernel was doing. */
		if (own->marker == MARKER_SLEEPING || (own->kind == FRAME_KERNEL && stall->labels))
			continue;
		if (shown++ >= MOST_FRAMES && !origin_is_mine(profile, frame)) {
			more++;
			continue;
		}

		SCOPED(mem_release) char *text = profile_frame_text(profile, frame);

		sheet_new_line(sheet);
		sheet_add(sheet, style_of(profile, frame), mem_format("    %s", text));
	}
	if (more) {
		sheet_new_line(sheet);
		sheet_add(sheet, STYLE_FAINT,
		          mem_format("    (%zu more frames that are not mine; --json has all)", more));
	}
}

static const char *what_is_unseen(const struct reading *reading)
{
	u32 mode = reading->profile->info.mode;

	if (reading->dataset->text_format || mode == MODE_GIL_WAIT)
		return "This holds no single events; record with --mode wall.";
	if (mode == MODE_CPU)
		return "In cpu mode only garbage collections are seen; --mode wall adds blocks and event "
		       "loops.";
	return mode == MODE_OFF_CPU ? "In off-cpu mode only blocks are seen; --mode wall adds the rest." : "";
}

void report_stalls(struct sheet *sheet, const struct reading *reading, const struct stalls *stalls,
                   size_t limit)
{
	struct profile *profile = reading->profile;
	size_t count = MIN(stalls->found.len, limit);
	SCOPED(hashmap_free) struct hashmap lines = HASHMAP(u32[2], bool);
	SCOPED(text_vec_free) text_vec warnings = {0};
	SCOPED(view_free) struct view view;

	view_init(&view, profile, (struct view_options){.frames = reading->view.frames});
	sheet_paragraph(sheet, STYLE_PLAIN, describe_recording(reading));
	sheet_paragraph(sheet, STYLE_PLAIN, mem_string(what_is_unseen(reading)));
	describe_warnings(reading, &warnings);
	vec_for(warning, &warnings)
		sheet_paragraph(sheet, STYLE_WARNING, mem_string(*warning));
	sheet_heading(sheet, count ? "Stalls, longest first (COUNT: those of its kind at its line)"
	                           : "Nothing stalled for 50 ms or more.");
	if (count)
		add_table(sheet, stalls, count);
	if (stalls->count > count)
		sheet_paragraph(sheet, STYLE_FAINT,
		                mem_format("(%" PRIu64 " more; -n 0 lists up to %d of each stack)",
		                           stalls->count - count, STALL_MOST_ALIKE));
	for (size_t i = 0; i < count && lines.len < MOST_STACKS; i++) {
		const struct stall *stall = &stalls->found.items[i];
		size_t before = lines.len;

		hashmap_put(&lines, (u32[]){stall->kind, marks_charged_frame(profile, stall->stack)});
		if (lines.len > before && stall->stack)
			add_stack(sheet, &view, stall);
	}
}

void report_stalls_json(yajl_gen json, const struct reading *reading, const struct stalls *stalls)
{
	struct profile *profile = reading->profile;
	SCOPED(view_free) struct view view;

	view_init(&view, profile, (struct view_options){.frames = reading->view.frames});
	json_put_array(json, "stalls");
	vec_for(stall, &stalls->found) {
		const struct profile_thread *thread = &profile->threads.items[stall->thread];
		u32 peer = profile_label(profile, stall->labels, LABEL_PEER);

		yajl_gen_map_open(json);
		json_put_string(json, "kind", stall_name(stall->kind));
		json_put_int(json, "start_ns", (s64)stall->began);
		json_put_int(json, "duration_ns", (s64)stall->duration);
		json_put_int(json, "count", (s64)stall->alike);
		json_put_int(json, "pid", profile->processes.items[thread->process].pid);
		json_put_int(json, "tid", thread->tid);
		json_put_known(json, "wait", stall_wait(profile, stall));
		json_put_known(json, "peer", profile_string(profile, peer));
		json_put_array(json, "stack");
		for (u32 at = stall->cause && !stall->stack ? 0
		                                            : view_stack(&view, stall->thread, stall->stack);
		     at; at = profile->stacks.items[at].caller) {
			yajl_gen_map_open(json);
			report_put_frame(json, profile, profile->stacks.items[at].frame);
			yajl_gen_map_close(json);
		}
		yajl_gen_array_close(json);
		yajl_gen_map_close(json);
	}
	yajl_gen_array_close(json);
}
