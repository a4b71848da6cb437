/*
 * The text that a reading's frames ran, or none and the reason. A path alone proves nothing: it may be
 * relative, lie in a container, or have been deployed again. So a text must have the digest that was
 * recorded, if one was, and must define the sampled functions at their lines.
 */
#pragma once

#include "base/text.h"
#include "reading/reading.h"

struct source_finder {
	const struct reading *reading;
	const char *directory; /* To look under first, or NULL. */
	id_vec frames;         /* Those that have samples and a file. */
	byte_vec is_contained; /* By frame id: it ran in a container. */
};

struct source {
	text_vec lines; /* Safe to print, without tabs. Empty if no text is known to be right. */
	char *remark;   /* Why there is none, or a doubt about it. May be NULL. */
};

void source_finder_init(struct source_finder *finder, const struct reading *reading, const char *directory);
void source_finder_free(struct source_finder *finder);

/* `file` is a string id. So is `name`, of the one function that matters, unless it is 0. */
void source_find(struct source *source, const struct source_finder *finder, u32 file, u32 name);
void source_free(struct source *source);
