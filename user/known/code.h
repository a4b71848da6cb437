/* Recognises the frames of the functions in table.h. */
#pragma once

#include "known/origin_path.h"
#include "known/table.h"
#include "profile/profile.h"

bool known_is(const struct profile *profile, u32 frame, enum trait trait);
/* Likewise for a Python function that has no frame in a profile. */
bool known_function_is(const char *file, const char *name, enum trait trait);
/* What the path says of a Python frame's file; or, if it is inherited, of its class's. */
enum origin known_origin(const struct profile *profile, u32 frame);
/* Whether any frame of a stack is. */
bool known_in_stack(const struct profile *profile, u32 stack, enum trait trait);
