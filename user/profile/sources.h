/*
 * The text of source files. A frame names its file's text by a digest, so that the text can be checked
 * wherever it comes from: the capture itself, or a file on the machine that reads it.
 */
#pragma once

#include "base/source_file.h"

#define SOURCES_MAX_BYTES (128U << 20)

/* What a frame has in place of a digest. One from an older capture, or from folded text, has nothing. */
#define SOURCE_UNREADABLE "unreadable"
#define SOURCE_NEWER "newer" /* The file was written after the process had started. */

struct source_digest {
	char hex[33];
};

struct source_text {
	struct source_digest digest;
	char *text; /* It has no NUL but the last, and is not yet safe to print. */
};

/* Zeroed to start with. */
struct sources {
	VEC(struct source_text) texts;
	size_t bytes;
};

struct source_digest source_digest_of(const char *text, size_t size);

void sources_free(struct sources *sources);
/* Copies the text, unless it is there already. Returns false if it holds a NUL or is beyond a limit. */
bool sources_add(struct sources *sources, const char *text, size_t size);
/* NULL if no text has that digest. */
const char *sources_find(const struct sources *sources, const char *digest);
