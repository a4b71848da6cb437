/* Which lines have asked one worker of a pool, by the readings of askers.h, and so which did at a given time.
 */
#pragma once

#include "profile/profile.h"
#include "sampler/trails.h"

#define READINGS_APART (10 * NS_PER_MS) /* At least. */
#define ASKED_LATELY NS_PER_S
/* A sample may wait for so long in the backlog, and a DataLoader's workers run so far ahead. */
#define ASKS_KEPT (10 * NS_PER_S)

/* An asker is a stack that ends in a call, or 0, or one of these, which are higher than any stack. */
#define ASKER_SEVERAL (TRAIL_GAP - 1)
#define ASKER_UNSURE (TRAIL_GAP - 2)
#define ASKER_UNSEEN (TRAIL_GAP - 3) /* Perhaps a line that no reading has found yet. */

/* Readings in a row that found the same. */
struct sighting {
	u64 first;
	u64 last;
	u32 asker;
};

struct ask_history {
	VEC(struct sighting) sightings;
	id_vec lines;
	u32 last_line;
	u8 moves; /* A bit for each of the last readings, set if it differed from the one before. */
	u8 swaps; /* Likewise among those that found a line. */
};

/* The asker's stack, without the call. */
static inline u32 asker_line(const struct profile *profile, u32 asker)
{
	return profile->stacks.items[asker].caller;
}

/* Adds it once, in place of the oldest if there are many. */
void ask_lines_add(id_vec *lines, u32 line);

void ask_history_free(struct ask_history *history);
/* It must have a sighting already. */
void ask_history_note(struct ask_history *history, const struct profile *profile, u32 asker, u64 now);
/* Whether calls come and go within a few readings. */
bool ask_history_is_brisk(const struct ask_history *history);

/* The nearer of the askers on either side of the time. A DataLoader's workers run ahead while it trains. */
u32 ask_history_by_readings(const struct ask_history *history, const struct profile *profile, u64 time,
                            bool runs_ahead);

/* What is known besides a worker's own history. */
struct ask_evidence {
	const struct profile *profile;
	const struct trails *trails;
	const id_vec *seen; /* The lines that readings have found in a call to any pool. */
	u64 missed_at;      /* When BPF last had to leave out a switch. */
	u8 misses; /* A bit for each of the last readings, set if it had done so since the one before. */
	const struct ask_history *family; /* For a new worker: that of all pools of its kind. Or NULL. */
};

/* By the trails too, where they know better. */
u32 ask_history_at(const struct ask_history *history, const struct ask_evidence *evidence, u64 time);
