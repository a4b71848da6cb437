#include "analysis/reading.h"

#include "analysis/idle.h"
#include "analysis/origin.h"
#include "analysis/tidy.h"
#include "base/error.h"

void reading_mark_namesakes(struct profile *profile)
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

void reading_mark(struct profile *profile, const struct view_options *options)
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
	reading_mark_namesakes(profile);
}

bool reading_in_focus(const struct profile *profile, const struct view_options *options, u32 stack)
{
	if (!*options->focus.items)
		return true;
	while (stack && !(profile_leaf(profile, stack)->flags & NOTE_FOCUSED))
		stack = profile->stacks.items[stack].caller;
	return stack != 0;
}

u32 reading_charged_frame(const struct profile *profile, u32 stack)
{
	u32 at = stack;

	while (at && !origin_is_mine(profile, profile->stacks.items[at].frame))
		at = profile->stacks.items[at].caller;
	return profile->stacks.items[at ? at : profile_python_part(profile, stack)].frame;
}

void reading_select(struct dataset *dataset, const struct view_options *options)
{
	u64 count = dataset->count;
	u64 weight = dataset->weight;
	byte_vec dropped = {0};

	reading_mark(&dataset->profile, options);
	if (!*options->focus.items)
		return;
	vec_for(total, &dataset->totals)
		vec_push(&dropped, !reading_in_focus(&dataset->profile, options, total->stack));
	dataset_drop(dataset, &dropped);
	dataset->filtered_out += count - dataset->count;
	dataset->out_of_focus += weight - dataset->weight;
	vec_free(&dropped);
}

static void set_idle_apart(struct dataset *dataset)
{
	SCOPED(hashmap_free) struct hashmap threads = HASHMAP(u32, bool);
	struct idle_totals *idle = &dataset->idle;
	byte_vec kinds = {0};

	idle_classify(dataset, &kinds);
	for (size_t i = 0; i < kinds.len; i++) {
		const struct total *total = &dataset->totals.items[i];

		if (!kinds.items[i])
			continue;
		idle->count += total->count;
		idle->weight += total->weight;
		idle->by_kind[kinds.items[i]] += total->weight;
		hashmap_put(&threads, &dataset->profile.threads.items[total->thread].tid);
	}
	idle->threads = threads.len;
	if (idle->count)
		dataset_drop(dataset, &kinds);
	vec_free(&kinds);
}

void reading_simplify(struct dataset *dataset, const struct view_options *options)
{
	tidy_stacks(dataset, options->frames != FRAMES_ALL);
	if (!options->show_idle)
		set_idle_apart(dataset);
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

void reading_warn(const struct profile *const *profiles, const struct view_options *options)
{
	warn_of(profiles, "--mine", &options->mine, true);
	warn_of(profiles, "--focus", &options->focus, false);
	warn_of(profiles, "--hide", &options->hide, false);
}
