/* Lines of styled text, for a terminal or a pipe. Reports print a sheet, and top draws one. Starts zeroed. */
#pragma once

#include <stdio.h>

#include "base/vec.h"

enum style {
	STYLE_PLAIN,
	STYLE_STRONG,
	STYLE_FAINT,
	STYLE_MINE,
	STYLE_PYTHON,
	STYLE_NATIVE,
	STYLE_KERNEL,
	STYLE_WARNING,
	STYLE_SLOWER,
	STYLE_FASTER,
	STYLE_COUNT,
};

struct span {
	char *text;
	enum style style;
	bool goes_on; /* On the next line. */
};

typedef VEC(struct span) sheet_line;

struct sheet {
	size_t width; /* In columns; 0 has no limit. */
	VEC(sheet_line) lines;
};

void sheet_free(struct sheet *sheet);

/* Keeps at most so many lines, and no part of a paragraph. */
void sheet_cut(struct sheet *sheet, size_t count);

void sheet_new_line(struct sheet *sheet);
/* Adds to the last line. The sheet takes the text, which has passed through text_printable(). */
void sheet_add(struct sheet *sheet, enum style style, char *text);
/* Adds the text on as many new lines as the width calls for, and takes it likewise. */
void sheet_paragraph(struct sheet *sheet, enum style style, char *text);
/* An empty line, then the title. */
void sheet_heading(struct sheet *sheet, const char *title);

/* The terminal's width, or COLUMNS if that is set; 0 for a file or a pipe. */
size_t sheet_width_of(FILE *out);
/* In colour on a terminal, unless NO_COLOR is set or TERM is dumb. Write errors are left in ferror(out). */
void sheet_print(const struct sheet *sheet, FILE *out);
