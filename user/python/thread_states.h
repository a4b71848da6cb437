/* Lists an interpreter's thread states from outside, and tells which thread each belongs to. */
#pragma once

#include "base/hashmap.h"
#include "python/objects.h"
#include "python/runtime.h"

struct thread_state {
	u64 address;
	u64 thread_id; /* The C library's. */
	u32 tid;       /* 0 if no thread was found for it. */
};

typedef VEC(struct thread_state) thread_states;

/*
 * Appends those of every interpreter, the newest first. `tids` is a set of the process's threads, by the ids
 * that they have in their own namespace.
 */
void thread_states_list(const struct py_reader *py, const struct runtime *runtime, const struct hashmap *tids,
                        thread_states *states);
