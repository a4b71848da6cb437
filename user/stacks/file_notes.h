/* What frames say of their source files. Each file is read once for each process, as that process sees it. */
#pragma once

#include "profile/profile.h"
#include "targets/target.h"

struct file_note {
	struct source_digest source; /* Or one of the words that stand for none. Empty if none is wanted. */
	u32 cell;                    /* Its number, if the file is a notebook's cell. */
};

/* Zeroed to start with. */
struct file_notes {
	struct hashmap known; /* By target and path. */
};

void file_notes_free(struct file_notes *notes);

/* If the options say so, the profile gets the file's text. */
struct file_note file_notes_read(struct file_notes *notes, struct modules *modules,
                                 const struct target *target, const struct runtime *runtime, const char *path,
                                 struct profile *profile);
