/* Strings. Names come from other people's processes, and must stay text wherever they are shown. */
#pragma once

#include "base/vec.h"

/*
 * A copy that is valid UTF-8 and safe on a terminal: invalid bytes and control characters become \xNN,
 * and characters that break lines or reorder text become \uNNNN. Applying it twice changes nothing.
 */
NEVER_NULL char *text_printable(const char *text, size_t size);

/* Appends one code point as UTF-8. A lone surrogate from os.fsdecode() becomes its original byte. */
void text_put_code_point(byte_vec *text, u32 code_point);

typedef VEC(char *) text_vec;

void text_vec_free(text_vec *texts);

/* Replaces an allocated string with a longer one. */
void text_append(char **text, const char *format, ...) PRINTF(2, 3);
/* "1 sample", "1,234 samples". The caller frees it. */
NEVER_NULL char *text_counted(u64 count, const char *noun);

/* As a shell must be given it: in quotes, unless it is plain. The caller frees it. */
NEVER_NULL char *text_shell_word(const char *word);

/* What follows the last slash. */
const char *text_basename(const char *path);
bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* As text_ends_with(), in any case: for the names of files. */
bool text_has_suffix(const char *name, const char *suffix);
/* Whether any of the NULL-terminated fnmatch() patterns matches. */
bool text_matches_any(const char *text, const char *const *patterns);

/* Accepts decimal digits alone, and only a value within [low, high]. */
bool text_to_uint(const char *text, u64 low, u64 high, u64 *value);
/* "1.5", "250ms", "10s", "5m", "2h", "7d"; a bare number is seconds. */
bool text_to_duration(const char *text, u64 *nanoseconds);
