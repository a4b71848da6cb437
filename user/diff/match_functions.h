/*
 * Pairs the Python functions of two recordings whose files are already paired. A name is enough, unless a
 * file has it twice: lambdas, and before Python 3.11 the methods of different classes.
 */
#pragma once

#include "profile/profile.h"

struct definition {
	u32 file;
	u32 name;
	u32 first_line;
	u32 partner; /* The first line that it has in the later recording. */
};

typedef VEC(struct definition) definition_vec;

/* Sorts both, drops repeats, and sets each partner in `before`. One without a partner keeps its own line. */
void match_functions(const struct profile *profile, definition_vec *before, definition_vec *after);
/* The partner of a frame's function, which must be in `before`. */
u32 match_partner(const definition_vec *before, const struct profile_frame *frame);
