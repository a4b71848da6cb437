#include "reading/pattern.h"

#include <fnmatch.h>

#include "base/text.h"
#include "known/origin_path.h"

/* Whether the pattern matches a run of the words into which the separators divide the text. */
static bool matches_words(const char *pattern, const char *text, const char *separators)
{
	if (!strpbrk(pattern, "*?[") && !strstr(text, pattern))
		return false;

	SCOPED(mem_release) char *copy = mem_string(text);

	for (char *start = copy; *start; start += strcspn(start, separators), start += *start != 0) {
		/* Markers and operator[] have brackets of their own, so the plain text is tried too. */
		for (char *end = start; *end;) {
			end += 1 + strcspn(end + 1, separators);

			char separator = *end;

			*end = '\0';
			if (strcmp(pattern, start) == 0 || fnmatch(pattern, start, FNM_NOESCAPE) == 0)
				return true;
			*end = separator;
		}
	}
	return false;
}

bool pattern_matches_file(const char *pattern, const char *path)
{
	const char *within = origin_within_library(path);
	size_t length = strlen(pattern);

	if (strchr(pattern, '/')) {
		pattern += text_starts_with(pattern, "./") ? 2 : 0;
		length = strlen(pattern) - text_ends_with(pattern, "/");

		SCOPED(mem_release) char *directory = mem_copy(pattern, length);

		return matches_words(directory, path, "/");
	}
	if (matches_words(pattern, text_basename(path), ""))
		return true;

	bool is_installed = within || *path == '<';
	SCOPED(mem_release) char *dotted = is_installed ? origin_module(path) : mem_string(path);

	if (is_installed) {
		SCOPED(mem_release) char *below = mem_format("%s.*", pattern);

		return text_matches_any(dotted, (const char *[]){pattern, below, NULL});
	}
	if (text_ends_with(dotted, ".py"))
		*strrchr(dotted, '.') = '\0';
	for (char *at = dotted; (at = strchr(at, '/'));)
		*at = '.';
	return length && matches_words(pattern, dotted, ".");
}

bool pattern_matches_frame(const char *pattern, const struct profile *profile,
                           const struct profile_frame *frame)
{
	const char *name = profile_string(profile, frame->name);
	const char *file = profile_string(profile, frame->file);
	const char *object = profile_string(profile, profile->objects.items[frame->object].path);
	const char *colon = strrchr(pattern, ':');

	if (matches_words(pattern, name, frame->kind == FRAME_PYTHON ? "." : ".:(<") ||
	    (frame->alias && matches_words(pattern, profile_string(profile, frame->alias), ".")))
		return true;
	if (frame->kind == FRAME_MARKER)
		return false;
	/* An extension belongs to the package in whose directory it lies. */
	if (frame->kind != FRAME_PYTHON)
		return matches_words(pattern, profile_object_name(profile, frame), ".-") ||
		       (*file && pattern_matches_file(pattern, file)) ||
		       (origin_within_library(object) && pattern_matches_file(pattern, object));
	if (strchr(pattern, '@')) {
		SCOPED(mem_release) char *namesake = mem_format("%s@%u", name, frame->first_line);

		if (strcmp(pattern, namesake) == 0)
			return true;
	}
	if (!colon)
		return pattern_matches_file(pattern, file);

	SCOPED(mem_release) char *where = mem_copy(pattern, (size_t)(colon - pattern));

	return matches_words(colon + 1, name, ".") && pattern_matches_file(where, file);
}
