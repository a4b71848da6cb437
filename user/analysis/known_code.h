/* Recognises well-known functions of the standard library, of servers and of native libraries. */
#pragma once

#include "profile/profile.h"

/*
 * `known` is "MODULE:NAME" for a Python function of a library, or ":NAME" for a native or kernel one. Both
 * parts may have wildcards. NAME has no class, since Python before 3.11 records none.
 */
bool known_code_is(const struct profile *profile, u32 frame, const char *known);
/* The list ends in NULL. */
bool known_code_is_any(const struct profile *profile, u32 frame, const char *const *known);
