/*
 * What frames say of their source files. Each file is read once for each process, as that process sees it, on
 * another thread. The process chooses the paths, so reading has a budget, for each process and for all. They
 * take turns, and a read that hangs holds up only those of the same directory, and for a second.
 */
#pragma once

#include "base/budget.h"
#include "profile/profile.h"
#include "targets/target.h"

/* While it is busy, call file_notes_step() at least this often. */
#define FILE_NOTES_INTERVAL (20 * NS_PER_MS)

struct file_note {
	struct source_digest source; /* Or one of the words that stand for none. Empty if none is wanted. */
	u32 cell;                    /* Its number, if the file is a notebook's cell. */
	bool is_pending;
};

struct file_notes {
	struct profile *profile; /* If the text is wanted, this gets it. */
	enum source_wish wish;
	struct job_queue *jobs;
	struct hashmap known;  /* By target and path. */
	struct hashmap queues; /* By target. */
	VEC(u64) turns;        /* The targets that have files waiting. */
	VEC(struct file_request *) running;
	struct budget budget;
};

void file_notes_init(struct file_notes *notes, struct profile *profile, enum source_wish wish);
/* Needed unless source is ignored. */
int file_notes_start(struct file_notes *notes, struct error *error);
/* Accepts a zeroed struct. */
void file_notes_free(struct file_notes *notes);

/* Asks for the file if that is new. */
struct file_note file_notes_get(struct file_notes *notes, const struct target *target,
                                const struct runtime *runtime, const char *path);
/* Takes in what has been read, and begins the next. */
void file_notes_step(struct file_notes *notes);
/* Whether some note is pending. */
bool file_notes_busy(const struct file_notes *notes);
