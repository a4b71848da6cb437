/* Points in time as people type them: "10m", "03:00", "2026-01-31T03:00+01:00". */
#pragma once

#include "base/error.h"

/*
 * All times are Unix time in nanoseconds. A time of day is its first occurrence past `after`, or if that is
 * 0, its last before `now`. The message says what is wrong with the text, without quoting it.
 */
int moment_parse(const char *text, u64 now, u64 after, u64 *moment, struct error *error);
/* The local time of day, as "03:00:12.345". The caller frees it. */
char *moment_clock_text(u64 time);
