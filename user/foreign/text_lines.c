#include "foreign/text_lines.h"

#include <ctype.h>

#define LONGEST_LINE (16 << 20)

/* Returns false at the end. Stops early at a NUL or LONGEST_LINE, so that no binary file is read whole. */
static bool next_line(FILE *file, byte_vec *line, bool *is_text)
{
	int byte;

	line->len = 0;
	while ((byte = getc_unlocked(file)) > 0 && byte != '\n' && byte != '\r' && line->len < LONGEST_LINE)
		vec_push(line, (u8)byte);
	if (byte == '\r' && (byte = getc_unlocked(file)) != '\n' && ungetc(byte, file) != EOF)
		byte = '\n';
	*is_text = byte == '\n' || byte == EOF;

	bool has_line = byte != EOF || line->len;

	while (line->len && isspace(vec_last(line)))
		line->len--;
	vec_push(line, 0);
	return has_line;
}

size_t text_lines_read(FILE *file, line_fn *read, void *context)
{
	byte_vec line = {0};
	size_t number = 0;
	bool is_good = true;

	while (is_good && next_line(file, &line, &is_good)) {
		char *text = (char *)text_without_bom((char *)line.items);

		number++;
		text += strspn(text, " \t");
		is_good = is_good && (!*text || read(context, text));
	}
	vec_free(&line);
	return is_good ? 0 : number;
}

char *text_lines_cut_last_word(char *line)
{
	size_t length = strlen(line);

	while (length && !isblank((u8)line[length - 1]))
		length--;
	if (!length)
		return NULL;

	char *word = line + length;

	while (length && isblank((u8)line[length - 1]))
		length--;
	line[length] = '\0';
	return word;
}
