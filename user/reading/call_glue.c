#include "reading/call_glue.h"

#include "base/text.h"
#include "known/code.h"

static u32 role_of(const struct profile *profile, const struct profile_frame *frame)
{
	return frame->kind == FRAME_NATIVE ? profile->objects.items[frame->object].role : OBJECT_OTHER;
}

/* Only inside the interpreter's own object, so that an extension's names never match. */
bool call_glue_is(const struct profile *profile, u32 frame)
{
	u32 role = role_of(profile, &profile->frames.items[frame]);

	return (role == OBJECT_INTERPRETER || role == OBJECT_EMBEDDER) &&
	       known_is(profile, frame, KNOWN_CALL_GLUE);
}

static bool is_start_up(const struct profile *profile, const struct profile_frame *frame, bool outermost)
{
	const char *name = profile_string(profile, frame->name);
	u32 role = role_of(profile, frame);

	if (frame->kind != FRAME_NATIVE)
		return false;
	return role == OBJECT_LIBC ||
	       (outermost && (strcmp(name, "_start") == 0 || frame->flags & FRAME_UNNAMED)) ||
	       (role == OBJECT_INTERPRETER && strcmp(name, "main") == 0);
}

void call_glue_strip(const struct profile *profile, id_vec *frames)
{
	const struct profile_frame *all = profile->frames.items;
	size_t leaf = frames->len;
	size_t kept = 0;
	bool has_python = false;

	vec_for(id, frames)
		has_python |= all[*id].kind == FRAME_PYTHON;
	while (leaf && all[frames->items[leaf - 1]].kind != FRAME_NATIVE &&
	       all[frames->items[leaf - 1]].kind != FRAME_PYTHON)
		leaf--;

	/* The innermost frame goes with the function that it was inlined into. */
	size_t innermost = leaf;

	while (innermost > 1 && all[frames->items[innermost - 1]].flags & FRAME_INLINED)
		innermost--;

	/* An interpreter function that has only libc below it is the one at work, even if it has no name. */
	size_t worker = leaf;

	while (worker && role_of(profile, &all[frames->items[worker - 1]]) == OBJECT_LIBC)
		worker--;

	bool starting = has_python;
	bool is_plain = false; /* Python's own main() runs, so the program is a renamed python and no host. */

	vec_for(id, frames)
		is_plain |= role_of(profile, &all[*id]) == OBJECT_EMBEDDER &&
		            known_is(profile, *id, KNOWN_PYTHON_MAIN);
	for (size_t i = 0; i < frames->len; i++) {
		const struct profile_frame *frame = &all[frames->items[i]];
		u32 role = role_of(profile, frame);
		bool hidden = starting = starting && is_start_up(profile, frame, i == 0);

		if (frame->flags & FRAME_UNNAMED)
			hidden |= (role == OBJECT_INTERPRETER || (role == OBJECT_EMBEDDER && is_plain)) &&
			          i + 1 != worker;
		else if (role == OBJECT_INTERPRETER || role == OBJECT_EMBEDDER)
			hidden |= call_glue_is(profile, frames->items[i]);
		else if (frame->kind == FRAME_NATIVE) /* The trampolines of -X perf. */
			hidden |= text_starts_with(profile_string(profile, frame->name), "py::");
		if (!hidden || (i + 1 >= innermost && i < leaf))
			frames->items[kept++] = frames->items[i];
	}
	frames->len = kept;
}
