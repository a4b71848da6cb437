/*
 * The step between loading a dataset and showing it. Afterwards each frame's flags say whose code it is (see
 * origin.h), and the dataset holds only the samples that count, so that every view gives the same figures.
 */
#pragma once

#include "analysis/view.h"

/* Before any sample: tells a lens what the options say of streams and pools. */
static inline void reading_aim(struct lens *lens, const struct view_options *options, bool is_for_people)
{
	lens->event = options->event;
	lens->keeps_pools_apart = options->pools ? options->pools == POOLS_OWN : !is_for_people;
}

/* Notes each frame's origin, and whether it is hidden, focused or a namesake. Changes no stack. */
void reading_mark(struct profile *profile, const struct view_options *options);
/* Only the last of those. */
void reading_mark_namesakes(struct profile *profile);
/* Whether a marked profile's stack passes --focus. */
bool reading_in_focus(const struct profile *profile, const struct view_options *options, u32 stack);

/* Of a marked profile's stack: the innermost frame of mine, else the innermost Python one, else 0. */
u32 reading_charged_frame(const struct profile *profile, u32 stack);

/* For programs: marks the frames and applies --focus. Without options that ask for it, nothing is lost. */
void reading_select(struct dataset *dataset, const struct view_options *options);
/* For people, after reading_select(): tidies the stacks (tidy.h), and sets idle threads apart (idle.h). */
void reading_simplify(struct dataset *dataset, const struct view_options *options);

/* Warns on standard error of each pattern that matches no frame of any profile. The list ends in NULL. */
void reading_warn(const struct profile *const *profiles, const struct view_options *options);
