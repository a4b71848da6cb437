/* The tables of a diff. */
#include "report/finding_list.h"
#include "report/report.h"

#define MY_NOISY_ROWS 5
#define NOISY_ROWS 3

/* One table: which rows it has, and which of their times it ranks. */
struct listing {
	const char *title;
	bool python;
	bool mine;
	bool by_total;
};

struct entry {
	const struct diff_row *row;
	const struct diff_change *change;
};

static enum style verdict_style(const struct diff_change *change)
{
	static const enum style styles[] = {[VERDICT_SLOWER] = STYLE_SLOWER,
	                                    [VERDICT_FASTER] = STYLE_FASTER,
	                                    [VERDICT_NOISE] = STYLE_FAINT};

	return styles[change->verdict];
}

static const char *verdict_word(const struct diff *diff, const struct diff_change *change)
{
	if (change->verdict == VERDICT_NOISE && diff_size(change) > DIFF_LARGE_CHANGE * change->before)
		return "unclear";
	if (change->verdict != VERDICT_NOISE && profile_shows_heap(diff->after->profile))
		return change->verdict == VERDICT_SLOWER ? "larger" : "smaller";
	return diff_verdict_name(change->verdict);
}

static char *relative_change(const struct entry *entry)
{
	const struct diff_change *change = entry->change;

	if (entry->row->total.before <= 0 || entry->row->total.after <= 0)
		return mem_string(entry->row->total.after > 0 ? "new" : "gone");
	return change->before > 0 ? mem_format("%+.1f%%", 100 * (change->after / change->before - 1))
	                          : mem_string("-");
}

static char *amount_of(const struct diff *diff, double time)
{
	if (diff->before->measure->is_event)
		return describe_amount(diff->before, (u64)time);
	return diff->before->measure->is_time
	               ? time_text((u64)time)
	               : mem_format("%.0f", time / (double)diff->before->profile->info.period);
}

static void add_row(struct table *table, const struct diff *diff, const struct entry *entry)
{
	const struct profile *profile = diff->merged.profile;
	const struct diff_row *row = entry->row;
	const struct diff_change *other = entry->change == &row->total ? &row->self : &row->total;
	enum style style = verdict_style(entry->change);

	table_cell(table, style, mem_string(verdict_word(diff, entry->change)));
	table_cell(table, style, mem_format("%+.1f%%", diff_impact(diff, entry->change)));
	table_cell(table, style, relative_change(entry));
	table_cell(table, STYLE_PLAIN, amount_of(diff, entry->change->before));
	table_cell(table, STYLE_PLAIN, amount_of(diff, entry->change->after));
	table_cell(table, verdict_style(other),
	           mem_format("%s%+.1f%%", other->verdict == VERDICT_NOISE ? "~" : "",
	                      diff_impact(diff, other)));
	section_name(table, profile, row->frame);
	section_place(table, profile, entry->change == &row->charged && row->line ? row->line : row->frame);
}

static int by_change(const void *left, const void *right)
{
	const struct entry *a = left;
	const struct entry *b = right;
	int order = diff_compare(a->change, b->change);

	return order ? order : COMPARE(a->row->frame, b->row->frame);
}

/* Every real change, then the largest of those that may be chance. */
static void add_changes(struct sheet *sheet, const struct diff *diff, struct listing listing, size_t limit)
{
	VEC(struct entry) entries = {0};
	struct table table = {0};
	size_t rows = 0;
	size_t noisy = 0;

	vec_for(row, &diff->rows) {
		const struct diff_change *change = listing.by_total ? &row->total
		                                   : listing.mine   ? &row->charged
		                                                    : &row->self;

		if (row->is_python == listing.python && (row->is_mine || !listing.mine) &&
		    (change->before + change->after > 0 || listing.mine || limit == SIZE_MAX))
			vec_push(&entries, (struct entry){row, change});
	}
	if (!entries.len)
		return;
	vec_sort(&entries, by_change);
	table_column(&table, "", COLUMN_NUMBER);
	table_column(&table, "IMPACT", COLUMN_NUMBER);
	table_column(&table, "CHANGE", COLUMN_NUMBER);
	table_column(&table, "BEFORE", COLUMN_EXTRA);
	table_column(&table, diff_is_scaled(diff) ? "AFTER*" : "AFTER", COLUMN_EXTRA);
	table_column(&table, listing.by_total ? "SELF" : "TOTAL", COLUMN_EXTRA);
	table_column(&table, "FUNCTION", COLUMN_NAME);
	table_column(&table, "WHERE", COLUMN_PATH);
	vec_for(entry, &entries) {
		/* A function of mine whose callees changed is news, although its own time is not. */
		bool is_news = entry->change->verdict != VERDICT_NOISE ||
		               (listing.mine && entry->row->total.verdict != VERDICT_NOISE);

		noisy += !is_news;
		if (rows < limit &&
		    (is_news || noisy <= (listing.mine ? MY_NOISY_ROWS : NOISY_ROWS) || limit == SIZE_MAX)) {
			add_row(&table, diff, entry);
			rows++;
		}
	}
	sheet_heading(sheet, listing.title);
	table_finish(&table, sheet);
	if (rows < entries.len)
		sheet_paragraph(sheet, STYLE_FAINT,
		                mem_format("(%zu more; -n 0 lists all)", entries.len - rows));
	vec_free(&entries);
}

static void add_endpoints(struct sheet *sheet, const struct diff *diff, size_t limit)
{
	static const char *const titles[] = {"", "MEAN", "THEN", "P99", "THEN", "ROUND TRIPS", "THEN"};
	struct table table = {0};

	if (!diff->endpoint_changes.len)
		return;
	sheet_heading(sheet, "Endpoints, for each request");
	for (size_t i = 0; i < COUNT(titles); i++)
		table_column(&table, titles[i], COLUMN_NUMBER);
	table_column(&table, "ENDPOINT", COLUMN_NAME);
	for (size_t i = 0; i < MIN(diff->endpoint_changes.len, limit); i++) {
		const struct endpoint_change *change = &diff->endpoint_changes.items[i];
		const struct endpoint *sides[] = {change->before, change->after};

		table_cell(&table, verdict_style(&(struct diff_change){.verdict = change->verdict}),
		           mem_string(diff_verdict_name(change->verdict)));
		for (size_t side = 0; side < COUNT(sides); side++)
			table_cell(&table, STYLE_PLAIN,
			           sides[side]->is_quick ? mem_string("-")
			                                 : time_text((u64)sides[side]->mean));
		for (size_t side = 0; side < COUNT(sides); side++)
			table_cell(&table, STYLE_PLAIN,
			           sides[side]->p99 ? time_text(sides[side]->p99) : mem_string("-"));
		for (size_t side = 0; side < COUNT(sides); side++)
			table_cell(&table, STYLE_PLAIN, mem_format("%.1f", change->trips[side]));
		table_cell(&table, STYLE_MINE,
		           mem_string(profile_string(diff->after->profile, change->after->name)));
	}
	table_finish(&table, sheet);
}

void report_diff(struct sheet *sheet, const struct diff *diff, const found_vec *findings, size_t limit,
                 bool by_total)
{
	SCOPED(text_vec_free) text_vec headline = {0};
	SCOPED(text_vec_free) text_vec warnings = {0};

	diff_describe_headline(diff, &headline);
	vec_for(sentence, &headline)
		sheet_paragraph(sheet, STYLE_STRONG, mem_string(*sentence));
	if (findings->len)
		sheet_heading(sheet, "What is wrong afterwards");
	report_findings(sheet, findings, NULL, FINDINGS_SHOWN);
	sheet_new_line(sheet);
	sheet_paragraph(sheet, STYLE_PLAIN, diff_describe_side("Before", diff->before));
	sheet_paragraph(sheet, STYLE_PLAIN, diff_describe_side("After", diff->after));
	sheet_paragraph(sheet, STYLE_PLAIN, diff_describe_scale(diff));
	diff_describe_warnings(diff, &warnings);
	vec_for(warning, &warnings)
		sheet_paragraph(sheet, STYLE_WARNING, mem_string(*warning));
	add_endpoints(sheet, diff, limit);
	add_changes(sheet, diff,
	            (struct listing){
	                    by_total ? "My code, by total"
	                             : "My code (with the library, native and kernel code that it calls)",
	                    true, true, by_total},
	            limit);
	add_changes(sheet, diff,
	            (struct listing){by_total ? "Python functions, by total" : "Python functions, by self",
	                             true, false, by_total},
	            limit);
	add_changes(sheet, diff,
	            (struct listing){by_total ? "Native and kernel functions, by total"
	                                      : "Native and kernel functions, by self",
	                             false, false, by_total},
	            limit);
	sheet_new_line(sheet);
	if (diff_is_scaled(diff))
		sheet_paragraph(sheet, STYLE_FAINT,
		                mem_format("* Scaled by %.3f, as are IMPACT and CHANGE; --normalize none "
		                           "shows what was recorded.",
		                           diff->scale));
	sheet_paragraph(
	        sheet, STYLE_FAINT,
	        mem_string("IMPACT is the change as a share of the whole before, and TOTAL is the same with "
	                   "callees; ~ marks noise. An unclear change is large, but has too few samples to "
	                   "judge."));
}
