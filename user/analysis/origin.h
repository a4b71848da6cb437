/*
 * Whose code a Python frame is: the user's ("mine"), an installed library's, or the standard library's.
 * Only its path decides, so a capture of any age, from any machine, can be classified.
 */
#pragma once

#include "profile/profile.h"

enum origin {
	ORIGIN_NONE, /* Not Python, or not yet marked. */
	ORIGIN_MINE,
	ORIGIN_LIBRARY, /* Also code that was generated at run time, such as a dataclass's __init__. */
	ORIGIN_STDLIB,
};

/* What analysis notes in a frame's flags, above those of enum frame_flag. No capture holds them. */
enum frame_note {
	NOTE_ORIGIN_SHIFT = 24,
	NOTE_ORIGIN = 3 << NOTE_ORIGIN_SHIFT,
	NOTE_NAMESAKE = 1 << 26, /* Another function in its file has the same name. */
	NOTE_HIDDEN = 1 << 27,   /* By --hide. */
	NOTE_FOCUSED = 1 << 28,  /* By --focus. */
	NOTE_ALL = NOTE_ORIGIN | NOTE_NAMESAKE | NOTE_HIDDEN | NOTE_FOCUSED,
};

/* Notes the origin of each Python frame. The NULL-terminated patterns name more code that is mine. */
void origin_mark(struct profile *profile, const char *const *mine);

static inline enum origin origin_of(const struct profile_frame *frame)
{
	return (enum origin)((frame->flags & NOTE_ORIGIN) >> NOTE_ORIGIN_SHIFT);
}

static inline bool origin_is_mine(const struct profile *profile, u32 frame)
{
	return origin_of(&profile->frames.items[frame]) == ORIGIN_MINE;
}

/* "mine", "library" or "stdlib"; NULL for ORIGIN_NONE. */
const char *origin_name(enum origin origin);

/* The end of a path from its package on: "django/db/utils.py". NULL if it is in no library's directory. */
const char *origin_within_library(const char *path);
/* "django.db.utils"; of a file outside the libraries, its name alone. The caller frees both. */
NEVER_NULL char *origin_module(const char *path);
/* "django", "json", or "generated code". */
NEVER_NULL char *origin_package(const char *path);
