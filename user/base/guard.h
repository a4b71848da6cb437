/*
 * Calls that are nearly always quick, but that a file system which has stopped answering would hold for ever.
 * Each runs on another thread while the caller waits a little. If that is in vain the thread is left to it,
 * and later calls with the same key fail at once, until it has come back.
 */
#pragma once

#include "base/vec.h"

struct guard_thread;

/* Zeroed to start with. For the use of one thread. */
struct guard {
	struct guard_thread *ready;
	VEC(struct guard_thread *) stuck;
};

void guard_free(struct guard *guard);

/*
 * `run` works on a copy of the subject, which is copied back if it returns in time. So the subject must point
 * at nothing that the caller may free. Otherwise this returns false, and `abandon`, unless NULL, gets the
 * copy when `run` is done.
 */
bool guard_call(struct guard *guard, u64 key, void (*run)(void *), void (*abandon)(void *), void *subject,
                size_t size);
