/* What `--frames mixed` hides: the interpreter's own call glue and start-up frames. */
#pragma once

#include "profile/profile.h"

/* Whether it is one of the interpreter's named functions that only pass a call on. */
bool call_glue_is(const struct profile *profile, u32 frame);
/* Removes those frames from one thread's, which come root first. The innermost user-space frame always stays.
 */
void call_glue_strip(const struct profile *profile, id_vec *frames);
