#include "analysis/origin.h"

#include <ctype.h>

#include "analysis/pattern.h"
#include "base/text.h"

const char *origin_name(enum origin origin)
{
	static const char *const names[] = {NULL, "mine", "library", "stdlib"};

	return names[origin];
}

/*
 * "<string>" is the program of `python -c`, and otherwise generated code. multiprocessing starts its workers
 * with -c too, so the program counts only if it runs something else.
 */
static bool runs_command_string(const struct profile *profile)
{
	enum {
		NO_PYTHON_YET,
		IN_COMMAND,
		ELSEWHERE
	};
	SCOPED(mem_release) u8 *places = mem_alloc(profile->stacks.len, 1);
	bool seen = false;

	for (u32 id = 1; id < profile->stacks.len; id++) {
		const struct profile_frame *frame = profile_leaf(profile, id);
		const char *file = profile_string(profile, frame->file);
		u8 above = places[profile->stacks.items[id].caller];

		places[id] = above;
		if (frame->kind != FRAME_PYTHON || above == ELSEWHERE)
			continue;
		if (above == IN_COMMAND && strstr(file, "multiprocessing/") &&
		    text_ends_with(profile_string(profile, frame->name), "main"))
			return false;
		places[id] = above == NO_PYTHON_YET && strcmp(file, "<string>") == 0 ? IN_COMMAND : ELSEWHERE;
		seen |= places[id] == IN_COMMAND;
	}
	return seen;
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
		if (!of_file[frame->file])
			of_file[frame->file] =
			        origin_of_file(profile, profile_string(profile, frame->file), mine);
		frame->flags |= (u32)of_file[frame->file] << NOTE_ORIGIN_SHIFT;
	}
}
