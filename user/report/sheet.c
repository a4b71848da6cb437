#include "report/sheet.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/columns.h"
#include "base/text.h"

static bool goes_on(const sheet_line *line)
{
	return line->len && vec_last(line).goes_on;
}

void sheet_cut(struct sheet *sheet, size_t count)
{
	while (count && count < sheet->lines.len && goes_on(&sheet->lines.items[count - 1]))
		count--;
	for (; sheet->lines.len > count; sheet->lines.len--) {
		sheet_line line = vec_last(&sheet->lines);

		vec_for(span, &line)
			free(span->text);
		vec_free(&line);
	}
}

void sheet_free(struct sheet *sheet)
{
	sheet_cut(sheet, 0);
	vec_free(&sheet->lines);
}

void sheet_new_line(struct sheet *sheet)
{
	vec_push(&sheet->lines, (sheet_line){0});
}

void sheet_add(struct sheet *sheet, enum style style, char *text)
{
	sheet_line *line = &vec_last(&sheet->lines);
	size_t used = 0;

	vec_for(span, line)
		used += columns_of(span->text);
	vec_push(line, (struct span){.text = columns_fit(text, sheet->width ? sheet->width - used : SIZE_MAX,
	                                                 CUT_END),
	                             style});
	free(text);
}

/* The length of as many words as fit, or of the first word. */
static size_t fitting_words(const char *text, size_t width)
{
	size_t length = strcspn(text, " ");

	while (text[length]) {
		size_t longer = length + 1 + strcspn(text + length + 1, " ");
		SCOPED(mem_release) char *words = mem_copy(text, longer);

		if (columns_of(words) > width)
			break;
		length = longer;
	}
	return length;
}

void sheet_paragraph(struct sheet *sheet, enum style style, char *text)
{
	for (const char *at = text; *at; at += *at == ' ') {
		size_t length = sheet->width ? fitting_words(at, sheet->width) : strlen(at);

		sheet_new_line(sheet);
		sheet_add(sheet, style, mem_copy(at, length));
		at += length;
		vec_last(&sheet->lines).items->goes_on = *at;
	}
	free(text);
}

void sheet_heading(struct sheet *sheet, const char *title)
{
	sheet_new_line(sheet);
	sheet_paragraph(sheet, STYLE_STRONG, mem_string(title));
}

size_t sheet_width_of(FILE *out)
{
	const char *columns = getenv("COLUMNS");
	struct winsize size;
	u64 width;

	if (columns && text_to_uint(columns, 1, UINT16_MAX, &width))
		return width;
	return ioctl(fileno(out), TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

void sheet_print(const struct sheet *sheet, FILE *out)
{
	static const char *const codes[STYLE_COUNT] = {
	        [STYLE_STRONG] = "1",  [STYLE_FAINT] = "2",   [STYLE_PYTHON] = "36",
	        [STYLE_NATIVE] = "32", [STYLE_KERNEL] = "33", [STYLE_WARNING] = "35",
	        [STYLE_SLOWER] = "31", [STYLE_FASTER] = "34", [STYLE_MINE] = "1;36",
	};
	const char *refusal = getenv("NO_COLOR");
	const char *terminal = getenv("TERM");
	bool coloured =
	        isatty(fileno(out)) && !(refusal && *refusal) && !(terminal && strcmp(terminal, "dumb") == 0);

	vec_for(line, &sheet->lines) {
		vec_for(span, line) {
			if (coloured && codes[span->style])
				fprintf(out, "\033[%sm%s\033[m", codes[span->style], span->text);
			else
				fputs(span->text, out);
		}
		putc('\n', out);
	}
}
