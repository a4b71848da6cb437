#include "report/table.h"

#include "base/columns.h"
#include "base/text.h"
#include "report/shorten.h"
#include "tables/describe.h"

#define GAP 2
/* Extra columns go before a text has less than the first. No text gets more than the second before the
 * others. */
#define ROOM_FOR_TEXT 26
#define AMPLE_FOR_TEXT 40
/* Without a limit, one long C++ name would push every row's next column off the screen. */
#define MOST_PADDING 60

void table_column(struct table *table, const char *title, enum column_kind kind)
{
	vec_push(&table->columns, (struct column){title, kind, strlen(title), strlen(title)});
}

void table_cell(struct table *table, enum style style, char *text)
{
	vec_push(&table->cells, (struct span){text, .style = style});
}

void table_percent(struct table *table, enum style style, u64 part, u64 whole)
{
	if (part)
		table_cell(table, style, mem_format("%.1f%%", percent_of(part, whole)));
	else
		table_cell(table, STYLE_FAINT, mem_string("-"));
}

static bool is_text(const struct column *column)
{
	return column->kind != COLUMN_NUMBER && column->kind != COLUMN_EXTRA;
}

/* A remark in a column of names, such as "12 more", runs on into the empty cell after it. */
static bool runs_on(const struct table *table, const struct span *cells, size_t index)
{
	return table->columns.items[index].kind == COLUMN_NAME && cells[index].style == STYLE_FAINT &&
	       index + 1 < table->columns.len && !*cells[index + 1].text;
}

static char *fitted(const struct column *column, const char *text, size_t width)
{
	if (column->kind == COLUMN_PATH)
		return shorten_path(text, width);
	return column->kind == COLUMN_NAME ? shorten_name(text, width) : columns_fit(text, width, CUT_END);
}

static void measure(struct table *table, const struct sheet *sheet)
{
	for (size_t i = 0; i < table->cells.len; i++) {
		size_t index = i % table->columns.len;
		struct column *column = &table->columns.items[index];
		const char *text = table->cells.items[i].text;
		SCOPED(mem_release)
		char *whole = sheet->width ? fitted(column, text, SIZE_MAX) : mem_string(text);
		SCOPED(mem_release)
		char *brief = column->kind == COLUMN_NAME   ? shorten_brackets(text)
		              : column->kind == COLUMN_PATH ? mem_string(text_basename(text))
		                                            : mem_string(text);
		size_t borrowed = sheet->width && runs_on(table, &table->cells.items[i - index], index)
		                          ? strlen(column[1].title) + GAP
		                          : 0;

		column->width = MAX(column->width, columns_of(whole) - MIN(columns_of(whole), borrowed));
		column->brief = MAX(column->brief, columns_of(brief) - MIN(columns_of(brief), borrowed));
	}
}

/* With each text in its brief form and within `limit`, and `extra` more columns for each that can use them.
 * A file's name and line are what the reader goes on with, so they are cut last.
 */
static size_t width_of(const struct column *column, size_t limit, size_t extra)
{
	if (column->kind == COLUMN_PATH)
		limit = MAX(limit, MIN(2 * limit, ROOM_FOR_TEXT));
	return is_text(column) ? MIN(column->width, MIN(column->brief, limit) + extra) : column->width;
}

static size_t width_with(const struct table *table, size_t limit, size_t extra)
{
	size_t width = 0;

	vec_for(column, &table->columns)
		if (column->width)
			width += (width ? GAP : 0) + width_of(column, limit, extra);
	return width;
}

static void fit(struct table *table, size_t width)
{
	size_t limit = AMPLE_FOR_TEXT;
	size_t extra = 0;

	for (size_t i = table->columns.len; i-- && width_with(table, ROOM_FOR_TEXT, 0) > width;)
		if (table->columns.items[i].kind == COLUMN_EXTRA)
			table->columns.items[i].width = 0;
	while (limit > 4 && width_with(table, limit, 0) > width)
		limit--;
	while (extra < width && width_with(table, limit, extra + 1) <= width)
		extra++;
	vec_for(column, &table->columns)
		column->width = width_of(column, limit, extra);
}

static void add_row(const struct table *table, const struct span *cells, struct sheet *sheet)
{
	int owed = 0; /* Spaces are added only before text, so that no line ends in them. */

	sheet_new_line(sheet);
	for (size_t i = 0; i < table->columns.len; i++) {
		const struct column *column = &table->columns.items[i];
		const struct span *cell = &cells[i];
		size_t width = column->width;

		if (!width)
			continue;
		if (runs_on(table, cells, i))
			width += GAP + table->columns.items[++i].width;

		SCOPED(mem_release)
		char *text = sheet->width ? fitted(column, cell->text, width) : mem_string(cell->text);
		int padding = (int)(width - MIN(width, columns_of(text)));

		owed += is_text(column) ? 0 : padding;
		if (*text) {
			sheet_add(sheet, cell->style, mem_format("%*s%s", owed, "", text));
			owed = 0;
		}
		owed += GAP + (is_text(column) ? padding : 0);
	}
}

void table_finish(struct table *table, struct sheet *sheet)
{
	SCOPED(mem_release) struct span *titles = mem_alloc(table->columns.len, sizeof(*titles));

	if (!table->columns.len)
		return;
	measure(table, sheet);
	if (sheet->width)
		fit(table, sheet->width);
	else
		vec_for(column, &table->columns)
			column->width = MIN(column->width, MOST_PADDING);
	vec_for(column, &table->columns)
		titles[column - table->columns.items] =
		        (struct span){(char *)column->title, .style = STYLE_FAINT};
	add_row(table, titles, sheet);
	for (size_t at = 0; at < table->cells.len; at += table->columns.len)
		add_row(table, table->cells.items + at, sheet);
	vec_for(cell, &table->cells)
		free(cell->text);
	vec_free(&table->cells);
	vec_free(&table->columns);
}
