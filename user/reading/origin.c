#include "reading/origin.h"

#include <ctype.h>

#include "base/text.h"
#include "known/code.h"
#include "reading/pattern.h"

const char *origin_name(enum origin origin)
{
	static const char *const names[] = {NULL, "mine", "library", "stdlib"};

	return names[origin];
}

/*
 * "<string>" is the program of `python -c`, and otherwise generated code. Libraries start their helpers with
 * -c too. Such a program only imports a library and calls its main function, beside some other program.
 */
static bool runs_command_string(const struct profile *profile)
{
	enum {
		NO_PYTHON_YET,
		IN_COMMAND,
		ELSEWHERE
	};
	SCOPED(mem_release) u8 *places = mem_alloc(profile->stacks.len, 1);
	bool is_seen = false;
	bool only_imports = true;
	bool has_other_program = false;

	for (u32 id = 1; id < profile->stacks.len; id++) {
		const struct profile_frame *frame = profile_leaf(profile, id);
		const char *file = profile_string(profile, frame->file);
		u8 above = places[profile->stacks.items[id].caller];

		places[id] = above;
		if (frame->kind != FRAME_PYTHON || above == ELSEWHERE)
			continue;
		if (above == IN_COMMAND && origin_within_library(file) &&
		    text_ends_with(profile_string(profile, frame->name), "main"))
			return false;
		places[id] = above == NO_PYTHON_YET && strcmp(file, "<string>") == 0 ? IN_COMMAND : ELSEWHERE;
		is_seen |= places[id] == IN_COMMAND;
		only_imports &= above != IN_COMMAND ||
		                known_is(profile, profile->stacks.items[id].frame, KNOWN_IMPORT);
		has_other_program |= above == NO_PYTHON_YET && origin_of_path(file) == ORIGIN_MINE;
	}
	return is_seen && !(only_imports && has_other_program);
}

/* An installer writes scripts such as bin/gunicorn, which do nothing but call the package of their name. */
static bool is_launcher(const struct profile *profile, const char *path)
{
	const char *name = text_basename(path);

	if (name - path < 4 || !text_starts_with(name - 4, "bin/") || text_ends_with(name, ".py"))
		return false;

	size_t length = strcspn(name, "-.0123456789");

	vec_for(frame, &profile->frames) {
		const char *file = profile_string(profile, frame->file);
		const char *package = frame->kind == FRAME_PYTHON ? origin_within_installed(file) : NULL;

		package = package ? package + strspn(package, "_") : "";
		if (length && strncasecmp(package, name, length) == 0 && !isalpha((u8)package[length]))
			return true;
	}
	return false;
}

static enum origin origin_of_file(const struct profile *profile, const char *path, const char *const *mine)
{
	for (; *mine; mine++)
		if (pattern_matches_file(*mine, path))
			return ORIGIN_MINE;
	if (strcmp(path, "<string>") == 0 && runs_command_string(profile))
		return ORIGIN_MINE;
	return is_launcher(profile, path) ? ORIGIN_LIBRARY : origin_of_path(path);
}

void origin_mark(struct profile *profile, const char *const *mine)
{
	SCOPED(mem_release) u8 *of_file = mem_alloc(profile->strings.len, 1);

	vec_for(frame, &profile->frames) {
		frame->flags &= ~(u32)NOTE_ORIGIN;
		if (frame->kind != FRAME_PYTHON)
			continue;

		const u32 files[] = {frame->file, frame->class_file};

		for (size_t i = 0; i < COUNT(files); i++)
			if (!of_file[files[i]])
				of_file[files[i]] =
				        origin_of_file(profile, profile_string(profile, files[i]), mine);
		frame->flags |= (u32)of_file[frame->file] << NOTE_ORIGIN_SHIFT;
		if (frame->class_file && of_file[frame->class_file] == ORIGIN_MINE &&
		    origin_of(frame) != ORIGIN_MINE)
			frame->flags |= NOTE_MY_CLASS;
	}
}
