#include "known/code.h"

#include <fnmatch.h>

_Static_assert(KNOWN_COUNT <= 8 * sizeof((struct frame_traits){0}.asked), "a frame's traits are bits");

/* Nearly every comparison fails, and most can do so at the first letter. */
static bool name_matches(const char *pattern, const char *name)
{
	return (*pattern == '*' || *pattern == '[' || *pattern == *name) && fnmatch(pattern, name, 0) == 0;
}

static bool python_matches(const char *pattern, const char *file, const char *name)
{
	const char *colon = strchr(pattern, ':');
	const char *dot = strrchr(name, '.');

	/* A library stays what it is although --mine names it. */
	if (!colon || !name_matches(colon + 1, dot ? dot + 1 : name) ||
	    (*file != '<' && !origin_within_library(file)))
		return false;

	SCOPED(mem_release) char *wanted = mem_copy(pattern, (size_t)(colon - pattern));
	SCOPED(mem_release) char *module = origin_module(file);

	return fnmatch(wanted, module, 0) == 0;
}

bool known_function_is(const char *file, const char *name, enum trait trait)
{
	const char *const *pattern = known_patterns[trait];

	while (*pattern && !python_matches(*pattern, file, name))
		pattern++;
	return *pattern;
}

static bool matches(const struct profile *profile, u32 id, const char *pattern)
{
	const struct profile_frame *frame = &profile->frames.items[id];
	const char *name = profile_string(profile, frame->name);

	if (*pattern == '@')
		return frame->kind == FRAME_NATIVE &&
		       name_matches(pattern + 1, profile_object_name(profile, frame));
	if (frame->kind == FRAME_NATIVE || frame->kind == FRAME_KERNEL)
		return (name_matches(pattern, name) ||
		        (frame->alias && name_matches(pattern, profile_string(profile, frame->alias)))) &&
		       !strchr(pattern, ':');
	return frame->kind == FRAME_PYTHON &&
	       python_matches(pattern, profile_string(profile, frame->file), name);
}

bool known_is(const struct profile *profile, u32 frame, enum trait trait)
{
	u32 bit = 1U << trait % 32;

	if (frame >= profile->traits->len)
		vec_cover(profile->traits, frame);

	u32 *asked = &profile->traits->items[frame].asked[trait / 32];
	u32 *found = &profile->traits->items[frame].found[trait / 32];

	for (const char *const *pattern = known_patterns[trait]; !(*asked & bit) && *pattern; pattern++)
		*found |= matches(profile, frame, *pattern) ? bit : 0;
	*asked |= bit;
	return *found & bit;
}

enum origin known_origin(const struct profile *profile, u32 id)
{
	const struct profile_frame *frame = &profile->frames.items[id];

	vec_cover(profile->traits, id);

	u8 *origin = &profile->traits->items[id].origin;

	if (!*origin)
		*origin = origin_of_path(
		        profile_string(profile, frame->class_file ? frame->class_file : frame->file));
	return *origin;
}

bool known_in_stack(const struct profile *profile, u32 stack, enum trait trait)
{
	while (stack && !known_is(profile, profile->stacks.items[stack].frame, trait))
		stack = profile->stacks.items[stack].caller;
	return stack != 0;
}
