#include "reading/inherited.h"

#include "known/code.h"
#include "reading/origin.h"

#define SEVERAL UINT32_MAX

void inheritors_free(struct inheritors *inheritors)
{
	vec_free(&inheritors->called);
}

static u32 class_name(struct profile *profile, u32 method)
{
	const char *name = profile_string(profile, profile->frames.items[method].name);

	return profile_add_bytes(profile, name, strcspn(name, "."));
}

static void find_callers(struct inheritors *inheritors, struct profile *profile)
{
	inheritors->is_ready = true;
	vec_for(frame, &profile->frames)
		inheritors->has_any |= !!(frame->flags & NOTE_MY_CLASS);
	for (u32 stack = 1; inheritors->has_any && stack < profile->stacks.len; stack++) {
		if (!(profile_leaf(profile, stack)->flags & NOTE_MY_CLASS))
			continue;

		u32 name = class_name(profile, profile->stacks.items[stack].frame);
		u32 caller = profile->stacks
		                     .items[profile_python_part(profile, profile->stacks.items[stack].caller)]
		                     .frame;

		vec_cover(&inheritors->called, caller);

		u32 *called = &inheritors->called.items[caller];

		*called = !*called || *called == name ? name : SEVERAL;
	}
}

static u32 class_frame(struct profile *profile, u32 method, bool is_charged)
{
	struct profile_frame of = profile->frames.items[method];

	return profile_add_frame(profile,
	                         (struct profile_frame){.kind = FRAME_PYTHON,
	                                                .name = class_name(profile, method),
	                                                .file = of.class_file,
	                                                .line = of.class_line,
	                                                .first_line = of.class_line,
	                                                .flags = ORIGIN_MINE << NOTE_ORIGIN_SHIFT |
	                                                         (is_charged ? 0 : FRAME_PASSES_ON)});
}

void inheritors_insert(struct inheritors *inheritors, struct profile *profile, id_vec *frames)
{
	bool has_line = false;  /* Some line of mine has asked for what follows. */
	bool has_class = false; /* Since that line. */
	u32 caller = 0;

	if (!inheritors->is_ready)
		find_callers(inheritors, profile);
	for (size_t at = 0; inheritors->has_any && at < frames->len; at++) {
		u32 id = frames->items[at];
		u32 flags = profile->frames.items[id].flags;

		if (profile->frames.items[id].kind != FRAME_PYTHON)
			continue;
		if (known_is(profile, id, KNOWN_DISPATCH))
			has_line = has_class = false;
		if (origin_is_mine(profile, id) && !(flags & FRAME_PASSES_ON)) {
			has_line = true;
			has_class = false;
		}
		if (flags & NOTE_MY_CLASS && !has_class) {
			bool calls_several = origin_is_mine(profile, caller) &&
			                     caller < inheritors->called.len &&
			                     inheritors->called.items[caller] == SEVERAL;

			vec_insert(frames, at++, class_frame(profile, id, !has_line || calls_several));
			has_class = true;
		}
		caller = id;
	}
}
