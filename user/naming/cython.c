/*
 * A symbol is a prefix, each enclosing scope as its length, its name and "_", and then the function's name
 * after a serial number: __pyx_pw_3pkg_4math_3Vec_5dot is pkg.math.Vec.dot.
 */
#include "naming/cython.h"

#include <ctype.h>

#include "base/text.h"

#define DIGITS "0123456789"

enum serial {
	SERIAL_ALWAYS,
	SERIAL_NEVER,
	SERIAL_EVEN, /* And left out when it is 0. */
};

static const struct {
	const char *prefix;
	enum serial serial;
} kinds[] = {
        {"__pyx_pw_", SERIAL_ALWAYS}, /* A def function's wrapper, into which its body is often inlined. */
        {"__pyx_pf_", SERIAL_EVEN},   /* Its body. */
        {"__pyx_gb_", SERIAL_ALWAYS}, /* A generator's body. */
        {"__pyx_f_", SERIAL_NEVER},   /* A cdef function. */
};

/* "3foo_bar" is either foo.bar, or foo_bar with the serial number 3. */
static bool is_scope(const char *name, size_t length, enum serial serial)
{
	const char *rest = name + length + 1;

	if (!length || strnlen(name, length + 2) < length + 2 || name[length] != '_')
		return false;
	if (isdigit((u8)*rest) || serial == SERIAL_NEVER)
		return true;
	/* With an even number nothing tells for sure. A wrong guess swaps "." and "_", and no more. */
	return serial == SERIAL_EVEN && (length % 2 || !islower((u8)*name) || text_starts_with(rest, "__"));
}

static char *dotted(const char *at, enum serial serial)
{
	VEC(char) path = {0};

	for (;;) {
		const char *name = at + strspn(at, DIGITS);
		size_t length = name == at ? 0 : MIN(strtoul(at, NULL, 10), UINT16_MAX);

		at = name;
		/* The first is always a module. */
		if (!is_scope(name, length, path.len ? serial : SERIAL_NEVER))
			break;
		vec_append(&path, name, length);
		vec_push(&path, '.');
		at += length + 1;
	}
	if (!path.len || !*at) {
		vec_free(&path);
		return NULL;
	}
	if (text_starts_with(at, "__pyx_lambda_funcdef_"))
		at = "<lambda>";
	vec_append(&path, at, strlen(at) + 1);
	return path.items;
}

char *cython_name(const char *symbol)
{
	/* Each specialisation of a fused function has its own copy: __pyx_fuse_1_0__pyx_f_... */
	if (text_starts_with(symbol, "__pyx_fuse_"))
		symbol = strstr(symbol + 1, "__pyx_");
	for (size_t i = 0; symbol && i < COUNT(kinds); i++)
		if (text_starts_with(symbol, kinds[i].prefix))
			return dotted(symbol + strlen(kinds[i].prefix), kinds[i].serial);
	return NULL;
}
