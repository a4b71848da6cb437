/*
 * The patterns of --mine, --focus and --hide. One may have the wildcards of a shell, and matches whole words:
 * "app" is app.py, a directory app/ or a function app(), and never wrapper.py.
 */
#pragma once

#include "profile/profile.h"

#define MOST_PATTERNS 32

/* Zeroed, it is empty. The texts belong to the command line. */
struct patterns {
	const char *items[MOST_PATTERNS + 1]; /* Ends in NULL. */
};

/*
 * A package ("django"), a module ("django.db"), a directory or a file. A library's file is matched from its
 * package on, unless the pattern has a slash: the directories above that are only where it is installed.
 */
bool pattern_matches_file(const char *pattern, const char *path);
/* Those, a function ("Cart.total", "total"), a class, FILE:NAME, or a native library ("libz"). */
bool pattern_matches_frame(const char *pattern, const struct profile *profile,
                           const struct profile_frame *frame);
