#include "reading/marks.h"

#include "base/error.h"
#include "reading/blame.h"

void marks_find_namesakes(struct profile *profile)
{
	struct definitions {
		u32 first_line;
		bool are_several;
	};
	SCOPED(hashmap_free) struct hashmap seen = HASHMAP(u32[2], struct definitions);

	for (int pass = 0; pass < 2; pass++) {
		vec_for(frame, &profile->frames) {
			if (frame->kind != FRAME_PYTHON || !frame->first_line)
				continue;

			struct definitions *known = hashmap_put(&seen, (u32[]){frame->name, frame->file});

			known->are_several |= known->first_line && known->first_line != frame->first_line;
			known->first_line = frame->first_line;
			if (pass && known->are_several)
				frame->flags |= NOTE_NAMESAKE;
		}
	}
}

static bool matches_any(const struct patterns *patterns, const struct profile *profile,
                        const struct profile_frame *frame)
{
	for (const char *const *pattern = patterns->items; *pattern; pattern++)
		if (pattern_matches_frame(*pattern, profile, frame))
			return true;
	return false;
}

/* The flag is recorded for one instruction, and a line is one row. */
static void spread_passing_on(struct profile *profile)
{
	SCOPED(hashmap_free) struct hashmap lines = HASHMAP(u32[3], bool);

	vec_for(frame, &profile->frames)
		if (frame->flags & FRAME_PASSES_ON)
			hashmap_put(&lines, (u32[]){frame->name, frame->file, frame->line});
	for (size_t id = 1; lines.len && id < profile->frames.len; id++) {
		struct profile_frame *frame = &profile->frames.items[id];

		if (hashmap_find(&lines, (u32[]){frame->name, frame->file, frame->line}))
			frame->flags |= FRAME_PASSES_ON;
	}
}

void marks_apply(struct profile *profile, const struct view_options *options)
{
	vec_for(frame, &profile->frames) {
		frame->flags &= ~(u32)NOTE_ALL;
		if (frame->name && matches_any(&options->focus, profile, frame))
			frame->flags |= NOTE_FOCUSED;
		/* Markers say what is missing and whose stack is whose, so they are never hidden. */
		if (frame->kind != FRAME_MARKER && matches_any(&options->hide, profile, frame))
			frame->flags |= NOTE_HIDDEN;
	}
	origin_mark(profile, options->mine.items);
	spread_passing_on(profile);
	marks_find_namesakes(profile);
}

bool marks_in_focus(const struct profile *profile, const struct view_options *options, u32 stack)
{
	if (!*options->focus.items)
		return true;
	while (stack && !(profile_leaf(profile, stack)->flags & NOTE_FOCUSED))
		stack = profile->stacks.items[stack].caller;
	return stack != 0;
}

u32 marks_charged_frame(const struct profile *profile, u32 stack)
{
	id_vec frames = {0};

	profile_unfold(profile, stack, &frames);

	size_t count = blame_charged(profile, frames.items, frames.len);

	for (size_t at = frames.len; !count && at; at--) {
		const struct profile_frame *frame = &profile->frames.items[frames.items[at - 1]];

		count = frame->kind == FRAME_PYTHON && !(frame->flags & NOTE_HIDDEN) ? at : 0;
	}

	u32 charged = count ? frames.items[count - 1] : 0;

	vec_free(&frames);
	return charged;
}

static bool is_found(const struct profile *profile, const char *pattern, bool files_only)
{
	vec_for(frame, &profile->frames)
		if (files_only ? frame->kind == FRAME_PYTHON &&
		                         pattern_matches_file(pattern, profile_string(profile, frame->file))
		               : pattern_matches_frame(pattern, profile, frame))
			return true;
	return false;
}

static void warn_of(const struct profile *const *profiles, const char *option,
                    const struct patterns *patterns, bool files_only)
{
	for (const char *const *pattern = patterns->items; *pattern; pattern++) {
		const struct profile *const *profile = profiles;

		while (*profile && !is_found(*profile, *pattern, files_only))
			profile++;
		if (!*profile)
			notice("warning: %s '%s' matches nothing that was sampled; give the whole name of a "
			       "%sfile or "
			       "package, or use * for a part",
			       option, *pattern, files_only ? "" : "function, ");
	}
}

void marks_warn(const struct profile *const *profiles, const struct view_options *options)
{
	warn_of(profiles, "--mine", &options->mine, true);
	warn_of(profiles, "--focus", &options->focus, false);
	warn_of(profiles, "--hide", &options->hide, false);
}
