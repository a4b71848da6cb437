/*
 * The agent's directory. Beside a capture lies a ticket file for each backend that is yet to get it, whose
 * size is the number of its requests that are settled. So recording progress needs no free space.
 */
#pragma once

#include "agent/protocol.h"

struct history_options {
	const char *directory;
	u64 keep_bytes;
	u64 keep_time;
};

struct history_entry {
	u64 started; /* As in its name. */
	u64 bytes;
	u32 unsent;                   /* A bit for each protocol. */
	u32 failures[PROTOCOL_COUNT]; /* Attempts to send it since the agent started. */
};

struct history {
	const struct history_options *options;
	int directory;
	VEC(struct history_entry) entries; /* The finished captures, oldest first. */
	u64 bytes;
	u64 expired[PROTOCOL_COUNT]; /* Removed before they were sent. */
};

/* Creates and locks the directory, and takes in what an earlier agent left. Close it also after a failure. */
int history_open(struct history *history, const struct history_options *options, struct error *error);
void history_close(struct history *history);

bool history_is_gone(const struct history *history);
/* Makes the directory again. If that fails, it is still gone. */
void history_recover(struct history *history);

/* Creates a partial capture and its tickets, and returns its descriptor or a negative errno. */
int history_begin(struct history *history, struct history_entry *entry);
/* Makes it a finished capture, or without `keep`, removes it. */
void history_end(struct history *history, struct history_entry entry, bool keep);
/* Removes the oldest beyond the limits, never the newest. `sending` has the starts of those under way. */
void history_prune(struct history *history, u64 now, const u64 sending[PROTOCOL_COUNT]);

/*
 * Opens the oldest capture that this backend is yet to get, or returns a negative errno: -ENOENT for none.
 * One that has failed twice comes after those that have failed less, since the fault may lie in it.
 */
int history_next_unsent(struct history *history, enum protocol_id id, u64 *started, u32 *settled);
void history_note_failure(struct history *history, enum protocol_id id, u64 started);
void history_note_settled(struct history *history, enum protocol_id id, u64 started, u32 settled);
void history_mark_sent(struct history *history, enum protocol_id id, u64 started);
size_t history_count_unsent(const struct history *history, enum protocol_id id);
bool history_has(const struct history *history, u64 started);
