#include "reading/native_names.h"

#include "base/text.h"
#include "known/code.h"
#include "reading/call_glue.h"
#include "reading/origin.h"

/* Generated code has no file. numba compiles its own versions of NumPy's functions along with the user's. */
static u32 file_of_compiled(struct profile *profile, const struct profile_frame *frame)
{
	u32 path = profile->objects.items[frame->object].path;

	if (*profile_string(profile, path) != '[')
		return path;
	return profile_add_string(profile, text_starts_with(profile_string(profile, frame->name), "numba.")
	                                           ? "<numba>"
	                                           : "[numba]");
}

static u32 known_as(struct profile *profile, u32 id)
{
	struct profile_frame frame = profile->frames.items[id];
	u32 symbol = frame.name;

	if (frame.kind != FRAME_NATIVE || frame.flags & NOTE_RENAMED)
		return id;
	if (frame.flags & FRAME_BUILTIN && frame.alias) {
		frame.name = frame.alias;
		frame.alias = symbol;
		frame.flags |= NOTE_RENAMED;
	} else if (frame.flags & FRAME_COMPILED && !frame.file) {
		bool is_loop = known_is(profile, id, KNOWN_PARALLEL_LOOP);

		frame.kind = FRAME_PYTHON;
		frame.file =
		        is_loop ? profile_add_string(profile, "<numba>") : file_of_compiled(profile, &frame);
		frame.name = is_loop ? profile_add_string(profile, "<parallel loop>") : frame.name;
		frame.flags |= (u32)origin_of_path(profile_string(profile, frame.file)) << NOTE_ORIGIN_SHIFT;
	}
	return profile_add_frame(profile, frame);
}

void native_names_apply(id_vec *known, struct profile *profile, id_vec *frames)
{
	vec_for(id, frames) {
		vec_cover(known, *id);
		if (!known->items[*id])
			known->items[*id] = known_as(profile, *id);
		*id = known->items[*id];
	}
}

/* "[jit]" and "[unknown]" say more than their object's name would. */
static bool is_nameless(const struct profile *profile, const struct profile_frame *frame)
{
	return frame->kind == FRAME_NATIVE && frame->flags & FRAME_UNNAMED && !frame->file &&
	       *profile_string(profile, frame->name) != '[';
}

static u32 object_frame(struct profile *profile, struct profile_frame frame)
{
	SCOPED(mem_release) char *name = mem_format("[%s]", profile_object_name(profile, &frame));

	frame.name = profile_add_string(profile, name);
	frame.address = frame.offset = 0;
	return profile_add_frame(profile, frame);
}

void native_names_fold(struct profile *profile, id_vec *frames)
{
	size_t kept = 0;
	size_t call = 0; /* The position after the named call that the last frames lie beneath, or 0. */

	for (size_t i = 0; i < frames->len; i++) {
		u32 id = frames->items[i];
		struct profile_frame frame = profile->frames.items[id];
		bool is_glue = call_glue_is(profile, id);

		if (is_nameless(profile, &frame)) {
			if (call && (frame.object == profile->frames.items[frames->items[call - 1]].object ||
			             profile->objects.items[frame.object].role == OBJECT_LIBC)) {
				/* Without the glue between them, which would otherwise become the leaf. */
				kept = call;
				continue;
			}
			id = object_frame(profile, frame);
			if (kept && frames->items[kept - 1] == id)
				continue;
		}
		frames->items[kept++] = id;
		if (!is_glue)
			call = frame.kind == FRAME_NATIVE && !(frame.flags & FRAME_UNNAMED) ? kept : 0;
	}
	frames->len = kept;
}

void native_names_say_lock(struct profile *profile, id_vec *frames)
{
	size_t kept = 0;
	size_t first = frames->len; /* Of the C library's frames at the end of user space. */

	for (size_t i = frames->len; i--;) {
		const struct profile_frame *frame = &profile->frames.items[frames->items[i]];

		if (frame->kind == FRAME_NATIVE && profile->objects.items[frame->object].role == OBJECT_LIBC)
			first = i;
		else if (frame->kind == FRAME_NATIVE || frame->kind == FRAME_PYTHON)
			break;
	}
	for (size_t i = 0; i < frames->len; i++) {
		struct profile_frame frame = profile->frames.items[frames->items[i]];

		if (i == first)
			frames->items[kept++] = profile_add_frame(
			        profile, (struct profile_frame){.kind = FRAME_NATIVE,
			                                        .name = profile_add_string(profile, "lock"),
			                                        .object = frame.object});
		else if (i < first || frame.kind != FRAME_NATIVE)
			frames->items[kept++] = frames->items[i];
	}
	frames->len = kept;
}
