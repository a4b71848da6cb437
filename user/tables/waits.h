/* Sleeping time and the number of waits: by line and what it waited for, by the line that ended them, and by
 * the line that held the lock meanwhile. */
#pragma once

#include "reading/reading.h"

struct wait_key {
	u32 line; /* The innermost of mine, else the innermost Python one; or 0. */
	u32 kind; /* These two are strings, and may be empty. */
	u32 peer;
};

struct wait_row {
	struct wait_key key;
	u64 time;
	u64 count; /* Waits that began before the recording count too. */
};

struct waker_row {
	u32 line;
	u32 waiter; /* The line that it kept waiting longest. */
	u64 time;
	u64 for_waiter;
	u64 count;
	u32 labels; /* Of a holder: of its own wait, if one kind has half of the time. */
};

typedef VEC(struct waker_row) waker_rows;

struct waits {
	VEC(struct wait_row) rows; /* Empty for a recording that does not say what its waits were for. */
	waker_rows wakers;
	waker_rows holders;
};

/* Each list has the longest first. */
void waits_init(struct waits *waits, const struct reading *reading);
void waits_free(struct waits *waits);

/* Returns false if the total is not a thread's sleep. */
bool waits_key_of(const struct reading *reading, const struct read_total *total, struct wait_key *key);
/* Of a total with a waker or a holder: its line, else the marker that says why that is unknown, else 0. */
u32 waits_waker_of(const struct reading *reading, const struct read_total *total);
/* "lock", "socket 10.0.0.1:5432", or NULL. The caller frees it. */
char *waits_describe(const struct profile *profile, u32 kind, u32 peer);
char *waits_describe_labels(const struct profile *profile, u32 labels);
