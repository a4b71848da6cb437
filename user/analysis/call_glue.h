/* What `--frames mixed` hides: the interpreter's own call glue and start-up frames. */
#pragma once

#include "profile/profile.h"

/* Remembers what each name was found to be. Zeroed to start with. */
struct call_glue {
	byte_vec verdicts;
};

void call_glue_free(struct call_glue *glue);

/* Whether it is one of the interpreter's named functions that only pass a call on. */
bool call_glue_is(struct call_glue *glue, const struct profile *profile, const struct profile_frame *frame);

/* The position after MARKER_GIL_HOLDER or MARKER_WOKEN_BY in a root-first list, or 0. */
size_t call_glue_holder_start(const struct profile *profile, const id_vec *frames);

/* Removes those frames from a root-first list. Each thread's innermost user-space frame always stays. */
void call_glue_strip(struct call_glue *glue, const struct profile *profile, id_vec *frames);
