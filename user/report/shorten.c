#include "report/shorten.h"

#include "base/columns.h"
#include "base/text.h"
#include "known/origin_path.h"

#define LOCALS "<locals>."
#define LEAST_OF_CLASS 6

/* The bracket that closes the one at `open`, or NULL. */
static const char *closing(const char *open)
{
	char close = *open == '<' ? '>' : ')';
	size_t depth = 0;

	for (const char *at = open; *at; at++) {
		depth += *at == *open;
		if (*at == close && !--depth)
			return at;
	}
	return NULL;
}

char *shorten_brackets(const char *name)
{
	VEC(char) kept = {0};

	for (const char *at = name; *at; at++) {
		/* Python's own brackets, as in "<lambda>", follow no name. */
		bool has_arguments = strchr("<(", *at) && at > name && !strchr(" .:", at[-1]);
		const char *end = has_arguments ? closing(at) : NULL;

		if (text_starts_with(at, LOCALS)) {
			at += strlen(LOCALS) - 1;
		} else if (end && end - at > 3) {
			vec_append(&kept, *at == '<' ? "<..>" : "(..)", 4);
			at = end;
		} else {
			vec_push(&kept, *at);
		}
	}
	vec_push(&kept, '\0');
	return kept.items;
}

char *shorten_name(const char *name, size_t width)
{
	if (columns_of(name) <= width)
		return mem_string(name);

	SCOPED(mem_release) char *plain = shorten_brackets(name);
	const char *method = memrchr(plain, '.', strcspn(plain, "("));
	char *place = strstr(plain, " (");

	if (columns_of(plain) <= width)
		return mem_string(plain);
	if (method && columns_of(method) + LEAST_OF_CLASS <= width) {
		SCOPED(mem_release) char *start = mem_copy(plain, (size_t)(method - plain));
		SCOPED(mem_release)
		char *class = columns_fit(start, MIN(columns_of(start) - 1, width - columns_of(method + 1)),
		                          CUT_END);

		return mem_format("%s%s", class, method + 1);
	}
	if (method && place && columns_of(method + 1) > width)
		*place = '\0';
	return columns_fit(method && place ? method + 1 : plain, width, CUT_MIDDLE);
}

char *shorten_path(const char *path, size_t width)
{
	const char *within = origin_within_library(path);

	/* Where Python keeps its libraries is the same on every row, and says nothing. */
	path = within ? within : path;
	if (columns_of(path) <= width)
		return mem_string(path);

	int package = within ? (int)strcspn(path, "/") + 1 : 0;

	for (const char *rest = path; (rest = strchr(rest + 1, '/'));) {
		SCOPED(mem_release) char *shorter = mem_format("%.*s..%s", package, path, rest);

		if (columns_of(shorter) <= width)
			return mem_string(shorter);
	}
	return columns_fit(text_basename(path), width, CUT_START);
}
