/*
 * A symbol is a nested name of C++, whose last part has a tag with a serial number: _ZN4shop5totalB2v1... The
 * wrappers through which Python and NumPy call the function add a prefix or a first part.
 */
#include "naming/numba.h"

#include <ctype.h>

#include "base/text.h"

/* What an identifier cannot hold is spelled in hexadecimal. Only "<" and ">" are certain to be meant so. */
static void append_part(byte_vec *name, const char *part, const char *end)
{
	for (; part < end; part++) {
		bool is_bracket =
		        end - part >= 3 && (text_starts_with(part, "_3c") || text_starts_with(part, "_3e"));

		vec_push(name, is_bracket ? (part[2] == 'c' ? '<' : '>') : *part);
		part += is_bracket ? 2 : 0;
	}
	vec_push(name, '.');
}

/* C++ libraries have tags such as "v15006" too, but no second one after it, where numba keeps its flags. */
static bool has_numba_tags(const char *at)
{
	size_t length = at[0] == 'B' && isdigit((u8)at[1]) && at[2] == 'v' ? (size_t)(at[1] - '0') : 0;

	return length && strnlen(at + 2, length) == length && at[2 + length] == 'B';
}

char *numba_name(const char *symbol)
{
	static const char *const symbols[] = {"_ZN*B[0-9]v[0-9]*", "cfunc._ZN*", "__ufunc__._ZN*",
	                                      "__gufunc__._ZN*", NULL};
	const char *at = strstr(symbol, "_ZN");
	byte_vec name = {0};

	if (!at || !text_matches_any(symbol, symbols))
		return NULL;
	at += strlen("_ZN");
	at += text_starts_with(at, "7cpython") ? strlen("7cpython") : 0;
	while (isdigit((u8)*at)) {
		char *part;
		size_t length = strtoul(at, &part, 10);

		at = part + strnlen(part, MIN(length, UINT16_MAX));
		append_part(&name, part, at);
	}
	if (!name.len || !has_numba_tags(at)) {
		vec_free(&name);
		return NULL;
	}
	vec_last(&name) = 0;
	return (char *)name.items;
}
