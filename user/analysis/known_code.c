#include "analysis/known_code.h"

#include <fnmatch.h>

#include "analysis/origin.h"

/* Nearly every comparison fails, and most can do so at the first letter. */
static bool name_matches(const char *pattern, const char *name)
{
	return (*pattern == '*' || *pattern == *name) && fnmatch(pattern, name, 0) == 0;
}

bool known_code_is(const struct profile *profile, u32 id, const char *known)
{
	const struct profile_frame *frame = &profile->frames.items[id];
	const char *name = profile_string(profile, frame->name);

	if (*known == ':')
		return (frame->kind == FRAME_NATIVE || frame->kind == FRAME_KERNEL) &&
		       name_matches(known + 1, name);
	if (frame->kind != FRAME_PYTHON)
		return false;

	const char *colon = strchr(known, ':');
	const char *dot = strrchr(name, '.');
	const char *file = profile_string(profile, frame->file);

	/* A library stays what it is although --mine names it. */
	if (!name_matches(colon + 1, dot ? dot + 1 : name) || (*file != '<' && !origin_within_library(file)))
		return false;

	SCOPED(mem_release) char *wanted = mem_copy(known, (size_t)(colon - known));
	SCOPED(mem_release) char *module = origin_module(file);

	return fnmatch(wanted, module, 0) == 0;
}

bool known_code_is_any(const struct profile *profile, u32 frame, const char *const *known)
{
	for (; *known; known++)
		if (known_code_is(profile, frame, *known))
			return true;
	return false;
}
