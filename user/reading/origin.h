/*
 * Whose code a Python frame is: the user's ("mine"), an installed library's, or the standard library's.
 * Only its path decides, so a capture of any age, from any machine, can be classified.
 */
#pragma once

#include "known/origin_path.h"
#include "profile/profile.h"

/* What analysis notes in a frame's flags, above those of enum frame_flag. No capture holds them. */
enum frame_note {
	NOTE_ORIGIN_SHIFT = 24,
	NOTE_ORIGIN = 3 << NOTE_ORIGIN_SHIFT,
	NOTE_NAMESAKE = 1 << 26, /* Another function in its file has the same name. */
	NOTE_HIDDEN = 1 << 27,   /* By --hide. */
	NOTE_FOCUSED = 1 << 28,  /* By --focus. */
	NOTE_RENAMED = 1 << 29,  /* A built-in's name and alias have changed places, for good. */
	NOTE_MY_CLASS = 1 << 30, /* A library's method that runs for a class of mine. */
	NOTE_ALL = NOTE_ORIGIN | NOTE_MY_CLASS | NOTE_NAMESAKE | NOTE_HIDDEN | NOTE_FOCUSED,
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
