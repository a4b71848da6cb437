/* A table that fits itself to a sheet's width. Starts zeroed: add the columns, then the cells row by row. */
#pragma once

#include "report/sheet.h"

enum column_kind {
	COLUMN_NUMBER, /* To the right, and never cut. */
	COLUMN_EXTRA,  /* A number that is left out, last first, when names would have too little room. */
	COLUMN_NAME,   /* See shorten.h. */
	COLUMN_SOURCE, /* Loses its end. */
	COLUMN_PATH,   /* See shorten.h. */
};

struct column {
	const char *title;
	enum column_kind kind;
	size_t width;
	size_t brief; /* Without directories and what is in brackets, which are the first to go. */
};

struct table {
	VEC(struct column) columns;
	VEC(struct span) cells;
};

void table_column(struct table *table, const char *title, enum column_kind kind);
/* The table takes the text. */
void table_cell(struct table *table, enum style style, char *text);
/* "12.3%", or a dash for nothing. */
void table_percent(struct table *table, enum style style, u64 part, u64 whole);

/* Adds a line of titles and a line for each row, and frees the table. */
void table_finish(struct table *table, struct sheet *sheet);
