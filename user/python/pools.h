/* Which processes a thread waits for, by the objects of the pool that it is in a call to. See objects.h. */
#pragma once

#include "python/code_cache.h"
#include "python/objects.h"

/*
 * Appends the PIDs, as that process knows them, of the workers of the pool that a frame is a method of: or of
 * its result, of joblib's Parallel, or of a DataLoader's iterator.
 */
void pool_workers(const struct py_reader *py, u64 frame, id_vec *pids);

/* A future does not know its executor. For a frame that waits for futures: a token of that wait; or 0. */
u64 pool_awaited(const struct py_reader *py, const struct py_code *code, u64 frame);

/* What the thread that manages a ProcessPoolExecutor knows. */
struct executor {
	id_vec pids;
	address_vec awaited; /* The tokens of the oldest jobs, which are those that run. */
	bool has_callbacks;  /* One of those is for a task or a callback, which no thread waits for. */
};

/* Returns false unless the frame is that thread's own function. */
bool pool_read_executor(const struct py_reader *py, const struct py_code *code, u64 frame,
                        struct executor *executor);
void executor_free(struct executor *executor);
