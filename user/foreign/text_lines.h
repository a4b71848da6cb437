/* A file of text, line by line, however its lines end. */
#pragma once

#include <stdio.h>

#include "base/text.h"

/* Returns whether the line, which has no white space around it and is not empty, was good. It may change it.
 */
typedef bool line_fn(void *context, char *line);

/* Returns the number of the first line that is not good, not text, or longer than 16 MiB; else 0. */
size_t text_lines_read(FILE *file, line_fn *read, void *context);
/* Cuts a line before its last word, and returns that; NULL if it has only one. */
char *text_lines_cut_last_word(char *line);

static inline const char *text_without_bom(const char *text)
{
	return text + (text_starts_with(text, "\xef\xbb\xbf") ? 3 : 0);
}
