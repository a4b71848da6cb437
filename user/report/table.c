#include "report/table.h"

#include "analysis/describe.h"
#include "base/columns.h"

#define GAP 2
#define ROOM_FOR_TEXT 18
/* Without a limit, one long C++ name would push every row's next column off the screen. */
#define MOST_PADDING 60

void table_column(struct table *table, const char *title, enum column_kind kind)
{
	vec_push(&table->columns, (struct column){title, kind, strlen(title)});
}

void table_cell(struct table *table, enum style style, char *text)
{
	vec_push(&table->cells, (struct span){text, style});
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

/* Where Python keeps its libraries is the same on every row, and says nothing. */
static const char *within_library(const char *path)
{
	const char *packages = strstr(path, "-packages/");
	const char *library = strstr(path, "/lib/python");

	if (packages)
		return strchr(packages, '/') + 1;
	library = library ? strchr(library + strlen("/lib/"), '/') : NULL;
	return library ? library + 1 : path;
}

static const char *shown_text(const struct column *column, const struct span *cell, const struct sheet *sheet)
{
	return sheet->width && column->kind == COLUMN_PATH ? within_library(cell->text) : cell->text;
}

static void measure(struct table *table, const struct sheet *sheet)
{
	for (size_t i = 0; i < table->cells.len; i++) {
		struct column *column = &table->columns.items[i % table->columns.len];
		size_t width = columns_of(shown_text(column, &table->cells.items[i], sheet));

		column->width = MAX(column->width, width);
	}
}

static size_t width_with(const struct table *table, size_t text_limit)
{
	size_t width = 0;

	vec_for(column, &table->columns)
		if (column->width)
			width += (width ? GAP : 0) +
			         (is_text(column) ? MIN(column->width, text_limit) : column->width);
	return width;
}

static void fit(struct table *table, size_t width)
{
	size_t limit = width ? width : MOST_PADDING;

	for (size_t i = table->columns.len; width && i-- && width_with(table, ROOM_FOR_TEXT) > width;)
		if (table->columns.items[i].kind == COLUMN_EXTRA)
			table->columns.items[i].width = 0;
	while (width && limit > 4 && width_with(table, limit) > width)
		limit--;
	vec_for(column, &table->columns)
		if (is_text(column))
			column->width = MIN(column->width, limit);
}

static void add_row(const struct table *table, const struct span *cells, struct sheet *sheet)
{
	static const enum columns_cut cuts[] = {
	        [COLUMN_NAME] = CUT_MIDDLE, [COLUMN_SOURCE] = CUT_END, [COLUMN_PATH] = CUT_START};
	int owed = 0; /* Spaces are added only before text, so that no line ends in them. */

	sheet_new_line(sheet);
	vec_for(column, &table->columns) {
		const struct span *cell = &cells[column - table->columns.items];

		if (!column->width)
			continue;

		SCOPED(mem_release)
		char *text = columns_fit(shown_text(column, cell, sheet),
		                         sheet->width ? column->width : SIZE_MAX, cuts[column->kind]);
		int padding = (int)(column->width - MIN(column->width, columns_of(text)));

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
	fit(table, sheet->width);
	vec_for(column, &table->columns)
		titles[column - table->columns.items] = (struct span){(char *)column->title, STYLE_FAINT};
	add_row(table, titles, sheet);
	for (size_t at = 0; at < table->cells.len; at += table->columns.len)
		add_row(table, table->cells.items + at, sheet);
	vec_for(cell, &table->cells)
		free(cell->text);
	vec_free(&table->cells);
	vec_free(&table->columns);
}
