#include "base/text.h"
#include "reading/tidy.h"
#include "report/report.h"
#include "tables/source_text.h"

#define CONTEXT 3

static int by_line(const void *left, const void *right, void *context)
{
	const struct profile *profile = context;

	return COMPARE(profile->frames.items[((const struct stats_row *)left)->frame].line,
	               profile->frames.items[((const struct stats_row *)right)->frame].line);
}

struct listing {
	const struct stats *stats;
	struct source source;
	struct table table;
	u64 next; /* The first line that is not yet listed. */
};

static void add_columns(struct table *table)
{
	table_column(table, "SELF", COLUMN_NUMBER);
	table_column(table, "TOTAL", COLUMN_NUMBER);
	table_column(table, "LINE", COLUMN_NUMBER);
	table_column(table, "SOURCE", COLUMN_SOURCE);
}

static void add_line(struct listing *l, u64 line, u64 self, u64 total)
{
	bool has_text = line && line <= l->source.lines.len;

	if (total) {
		table_percent(&l->table, STYLE_STRONG, self, l->stats->whole);
		table_percent(&l->table, STYLE_PLAIN, total, l->stats->whole);
	} else {
		table_cell(&l->table, STYLE_PLAIN, mem_string(""));
		table_cell(&l->table, STYLE_PLAIN, mem_string(""));
	}
	table_cell(&l->table, STYLE_FAINT,
	           line ? mem_format("%u", (u32)line) : mem_string(total ? "?" : ":"));
	table_cell(&l->table, total ? STYLE_PLAIN : STYLE_FAINT,
	           mem_string(has_text ? l->source.lines.items[line - 1] : ""));
	l->next = MAX(l->next, line + 1);
}

/* The lines without samples before `end`, leaving out the middle of a long run. */
static void add_context(struct listing *l, u64 end)
{
	u64 start = l->next;

	end = MIN(end, l->source.lines.len + 1);
	while (l->next < end) {
		if (l->next == start + CONTEXT && end - l->next > 2UL * CONTEXT) {
			add_line(l, 0, 0, 0);
			l->next = end - CONTEXT;
		}
		add_line(l, l->next, 0, 0);
	}
}

static void load_source(struct sheet *sheet, struct listing *l, u32 file, u32 name, const char *source_dir)
{
	SCOPED(source_finder_free) struct source_finder finder;

	source_finder_init(&finder, l->stats->reading, source_dir);
	source_find(&l->source, &finder, file, name);
	if (l->source.remark)
		sheet_paragraph(sheet, STYLE_WARNING, mem_string(l->source.remark));
}

/* Without this, the line that hands work to a pool would seem to cost nothing. */
static void explain_workers(struct sheet *sheet, const struct stats *stats, const struct stats_row *function)
{
	u32 forked = profile_add_marker(stats->reading->profile, MARKER_OTHER, TIDY_FORKED);

	vec_for(row, &stats->functions)
		if (row->frame == forked && row->total > 2 * function->total)
			sheet_paragraph(sheet, STYLE_FAINT,
			                mem_format("Forked workers have %.1f%%, which no line of their "
			                           "parent is charged.%s",
			                           percent_of(row->total, stats->whole),
			                           stats->reading->measure == &measure_time
			                                   ? ""
			                                   : " Record with --mode wall to see the line that "
			                                     "waits for them."));
}

void report_annotate(struct sheet *sheet, const struct stats *stats, const struct stats_row *function,
                     const char *source_dir)
{
	struct profile *profile = stats->reading->profile;
	const struct profile_frame hottest = profile->frames.items[function->hot_line];
	const char *path = profile_string(profile, hottest.file);
	SCOPED(mem_release) char *label = describe_frame(profile, function->frame);
	struct listing l = {.stats = stats, .next = hottest.first_line};
	stats_rows rows = {0};

	sheet_paragraph(sheet, STYLE_STRONG,
	                mem_format("%s: %.1f%% self, %.1f%% total", label,
	                           percent_of(function->self, stats->whole),
	                           percent_of(function->total, stats->whole)));
	if (hottest.kind == FRAME_PYTHON && hottest.alias)
		sheet_paragraph(sheet, STYLE_FAINT,
		                mem_format("Defined as %s", profile_string(profile, hottest.alias)));
	if (!*path || (hottest.flags & FRAME_COMPILED && !hottest.line)) {
		sheet_paragraph(sheet, STYLE_WARNING,
		                mem_string("It has no source lines; for native code, add --native-lines"));
		return;
	}
	load_source(sheet, &l, hottest.file, hottest.name, source_dir);
	explain_workers(sheet, stats, function);
	vec_for(row, &stats->lines)
		if (row->function == function->frame &&
		    profile->frames.items[row->frame].file == hottest.file)
			vec_push(&rows, *row);
	if (rows.len)
		qsort_r(rows.items, rows.len, sizeof(*rows.items), by_line, profile);

	add_columns(&l.table);
	vec_for(row, &rows) {
		u32 line = profile->frames.items[row->frame].line;

		if (!l.next)
			l.next = line > CONTEXT ? line - CONTEXT : 1;
		add_context(&l, line);
		add_line(&l, line, row->self, row->total);
	}
	table_finish(&l.table, sheet);
	source_free(&l.source);
	vec_free(&rows);
}

/* Several functions may share a line, as a lambda does with its caller, and a stack counts once for it. */
struct line_time {
	u32 line;
	u64 self;
	u64 total;
	const struct stats_stack *counted;
};

typedef VEC(struct line_time) line_time_vec;

static struct line_time *time_of(line_time_vec *times, u32 line)
{
	size_t after = vec_count_up_to(times, line, line);

	if (!after || times->items[after - 1].line != line)
		vec_insert(times, after++, (struct line_time){.line = line});
	return &times->items[after - 1];
}

/* Fills `times` in the order of lines, and returns the file's own self and total time. */
static struct line_time add_up_file(const struct stats *stats, u32 file, line_time_vec *times)
{
	const struct profile *profile = stats->reading->profile;
	struct line_time whole = {0};

	vec_for(stack, &stats->stacks) {
		for (u32 at = stack->stack; at; at = profile->stacks.items[at].caller) {
			const struct profile_frame *frame = profile_leaf(profile, at);

			if (frame->file != file)
				continue;

			struct line_time *sums[] = {time_of(times, frame->line), &whole};

			for (size_t s = 0; s < COUNT(sums); s++) {
				sums[s]->total += sums[s]->counted == stack ? 0 : stack->total->value;
				sums[s]->counted = stack;
			}
		}
	}
	vec_for(row, &stats->lines) {
		if (profile->frames.items[row->frame].file != file)
			continue;
		time_of(times, profile->frames.items[row->frame].line)->self += row->self;
		whole.self += row->self;
	}
	return whole;
}

void report_annotate_file(struct sheet *sheet, const struct stats *stats, const struct stats_row *function,
                          const char *source_dir)
{
	const struct profile *profile = stats->reading->profile;
	u32 file = profile->frames.items[function->frame].file;
	const char *path = profile_string(profile, file);
	struct listing l = {.stats = stats, .next = 1};
	line_time_vec times = {0};
	struct line_time whole = add_up_file(stats, file, &times);

	sheet_paragraph(sheet, STYLE_STRONG,
	                mem_format("%s: %.1f%% self, %.1f%% total", path,
	                           percent_of(whole.self, stats->whole),
	                           percent_of(whole.total, stats->whole)));
	load_source(sheet, &l, file, 0, source_dir);
	add_columns(&l.table);
	vec_for(time, &times) {
		while (l.next < time->line && l.next <= l.source.lines.len)
			add_line(&l, l.next, 0, 0);
		add_line(&l, time->line, time->self, time->total);
	}
	while (l.next <= l.source.lines.len)
		add_line(&l, l.next, 0, 0);
	table_finish(&l.table, sheet);
	source_free(&l.source);
	vec_free(&times);
}
