/* Notes in each frame's flags what the options say of it, and answers the questions that follow from that. */
#pragma once

#include "reading/origin.h"
#include "reading/view.h"

/* Notes each frame's origin, and whether it is hidden, focused or a namesake. Changes no stack. */
void marks_apply(struct profile *profile, const struct view_options *options);
/* Notes only the namesakes. */
void marks_find_namesakes(struct profile *profile);
/* Warns on standard error of each pattern that matches no frame of any profile. The list ends in NULL. */
void marks_warn(const struct profile *const *profiles, const struct view_options *options);

/* Whether a stack passes --focus. */
bool marks_in_focus(const struct profile *profile, const struct view_options *options, u32 stack);
/* The frame of mine that is charged, else the innermost Python frame, else 0. Hidden frames do not count. */
u32 marks_charged_frame(const struct profile *profile, u32 stack);
