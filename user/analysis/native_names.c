#include "analysis/native_names.h"

#include "analysis/origin.h"
#include "base/text.h"

void native_names_free(struct native_names *names)
{
	call_glue_free(&names->glue);
	vec_free(&names->known);
}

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
		frame.kind = FRAME_PYTHON;
		frame.file = file_of_compiled(profile, &frame);
		frame.flags |= (u32)origin_of_path(profile_string(profile, frame.file)) << NOTE_ORIGIN_SHIFT;
	}
	return profile_add_frame(profile, frame);
}

void native_names_apply(struct native_names *names, struct profile *profile, id_vec *frames)
{
	vec_for(id, frames) {
		vec_cover(&names->known, *id);
		if (!names->known.items[*id])
			names->known.items[*id] = known_as(profile, *id);
		*id = names->known.items[*id];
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

void native_names_fold(struct native_names *names, struct profile *profile, id_vec *frames)
{
	size_t kept = 0;
	size_t call = 0; /* The position after the named call that the last frames lie beneath, or 0. */

	for (size_t i = 0; i < frames->len; i++) {
		u32 id = frames->items[i];
		struct profile_frame frame = profile->frames.items[id];
		bool is_glue = call_glue_is(&names->glue, profile, &frame);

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

static void lend(const struct profile *from, struct profile *to)
{
	SCOPED(hashmap_free) struct hashmap aliases = HASHMAP(u32[2], u32);

	vec_for(frame, &from->frames) {
		if (!(frame->flags & FRAME_BUILTIN) || frame->name == frame->alias)
			continue;

		u32 key[] = {profile_add_string(to, profile_string(from, frame->name)),
		             from->objects.items[frame->object].role};

		*(u32 *)hashmap_put(&aliases, key) =
		        profile_add_string(to, profile_string(from, frame->alias));
	}
	vec_for(frame, &to->frames) {
		const u32 *alias =
		        hashmap_find(&aliases, (u32[]){frame->name, to->objects.items[frame->object].role});

		if (alias && frame->kind == FRAME_NATIVE && !frame->alias) {
			frame->alias = *alias;
			frame->flags |= FRAME_BUILTIN;
		}
	}
}

void native_names_share(struct profile *one, struct profile *other)
{
	lend(one, other);
	lend(other, one);
}
