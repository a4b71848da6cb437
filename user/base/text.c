#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

/* The length of the well-formed UTF-8 sequence at `bytes`, or 0. */
static size_t decode_utf8(const u8 *bytes, size_t size, u32 *code_point)
{
	static const u32 smallest[] = {0, 0, 0x80, 0x800, 0x10000};
	size_t length = (size_t)__builtin_clz(~((u32)bytes[0] << 24));

	*code_point = bytes[0];
	if (length == 0)
		return 1;
	if (length == 1 || length > 4 || length > size)
		return 0;
	*code_point &= 0x7fU >> length;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		*code_point = *code_point << 6 | (bytes[i] & 0x3f);
	}
	bool surrogate = *code_point >= 0xd800 && *code_point <= 0xdfff;
	return *code_point < smallest[length] || *code_point > 0x10ffff || surrogate ? 0 : length;
}

static bool disturbs_layout(u32 c)
{
	bool c1_control = c >= 0x80 && c <= 0x9f;
	bool breaks_or_reorders = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
	bool illegal_in_xml = c == 0xfffe || c == 0xffff;

	return c1_control || breaks_or_reorders || illegal_in_xml;
}

char *text_printable(const char *text, size_t size)
{
	VEC(char) clean = {0};
	size_t plain = 0;

	while (plain < size && text[plain] >= ' ' && text[plain] <= '~')
		plain++;
	vec_reserve(&clean, size + 1);
	vec_append(&clean, text, plain);
	for (size_t at = plain; at < size;) {
		char escape[8];
		u32 c;
		size_t length = decode_utf8((const u8 *)text + at, size - at, &c);

		if (!length || c < 0x20 || c == 0x7f)
			vec_append(&clean, escape,
			           (size_t)snprintf(escape, sizeof(escape), "\\x%02x", (u8)text[at]));
		else if (disturbs_layout(c))
			vec_append(&clean, escape,
			           (size_t)snprintf(escape, sizeof(escape), "\\u%04x", (u16)c));
		else
			vec_append(&clean, text + at, length);
		at += MAX(length, 1);
	}
	vec_push(&clean, '\0');
	return clean.items;
}

void text_put_code_point(byte_vec *text, u32 c)
{
	if (c < 0x80 || (c >= 0xdc80 && c <= 0xdcff)) {
		vec_push(text, (u8)c);
		return;
	}
	if (c > 0x10ffff)
		c = 0xfffd;

	int trailing = 1 + (c >= 0x800) + (c >= 0x10000);

	vec_push(text, (u8)(0xff80U >> trailing | c >> (6 * trailing)));
	while (trailing--)
		vec_push(text, (u8)(0x80 | (c >> (6 * trailing) & 0x3f)));
}

const char *text_basename(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

bool text_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text);

	return length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}

bool text_matches_any(const char *text, const char *const *patterns)
{
	for (; *patterns; patterns++)
		if (fnmatch(*patterns, text, 0) == 0)
			return true;
	return false;
}

bool text_to_uint(const char *text, u64 low, u64 high, u64 *value)
{
	if (!*text || text[strspn(text, "0123456789")])
		return false;
	errno = 0;
	*value = strtoull(text, NULL, 10);
	return !errno && *value >= low && *value <= high;
}

bool text_to_duration(const char *text, u64 *nanoseconds)
{
	static const struct {
		const char *suffix;
		double seconds;
	} units[] = {{"", 1}, {"s", 1}, {"ms", 1e-3}, {"m", 60}, {"h", 3600}, {"d", 86400}};
	const double longest = 100 * 365 * 86400.0;
	char *end;
	double number = strtod(text, &end);

	/* strtod() alone would take signs, exponents, hexadecimal and "nan". */
	if (end == text || end != text + strspn(text, "0123456789."))
		return false;
	for (size_t i = 0; i < COUNT(units); i++) {
		if (strcmp(end, units[i].suffix) != 0 || number * units[i].seconds > longest)
			continue;
		*nanoseconds = (u64)(number * units[i].seconds * 1e9 + 0.5);
		return true;
	}
	return false;
}

void text_vec_free(text_vec *texts)
{
	vec_for(text, texts)
		free(*text);
	vec_free(texts);
}

char *text_counted(u64 count, const char *noun)
{
	char digits[24];
	char grouped[32];
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);
	int used = 0;

	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			grouped[used++] = ',';
		grouped[used++] = digits[i];
	}
	return mem_format("%.*s %s%s", used, grouped, noun, count == 1 ? "" : "s");
}

void text_append(char **text, const char *format, ...)
{
	size_t length = strlen(*text);
	va_list args;

	va_start(args, format);

	size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;

	va_end(args);
	*text = mem_resize(*text, length + size, 1);
	va_start(args, format);
	vsnprintf(*text + length, size, format, args);
	va_end(args);
}

bool text_has_suffix(const char *name, const char *suffix)
{
	return strlen(name) >= strlen(suffix) &&
	       strcasecmp(name + strlen(name) - strlen(suffix), suffix) == 0;
}

char *text_shell_word(const char *word)
{
	bool is_plain = *word;
	char *text = mem_string("");

	for (const char *at = word; *at; at++)
		is_plain &= isalnum((u8)*at) || strchr("%+,-./:=@_", *at);
	text_append(&text, "%s", is_plain ? "" : "'");
	for (const char *at = word; *at; at++)
		text_append(&text, *at == '\'' ? "'\\''" : "%c", *at);
	text_append(&text, "%s", is_plain ? "" : "'");
	return text;
}
