/* Finds asyncio's tasks in a live process, and tells which of them wait for others. */
#pragma once

#include "python/code_cache.h"
#include "python/containers.h"
#include "python/runtime.h"

/* Whether the runtime has a way to its tasks at all. */
bool asyncio_is_supported(const struct runtime *runtime);
/* Whether asyncio has been found, so that its tasks can be listed. */
bool asyncio_is_found(const struct runtime *runtime);
/* Looks for it, if modules have been imported since the last look. Returns whether BPF has something to
 * learn. */
bool asyncio_find(struct runtime *runtime, const struct py_reader *py);

/* Replaces `listed` with at most `limit` entries for asyncio_listed_task(). Some of those tasks may be done.
 */
void asyncio_list(const struct runtime *runtime, const struct py_reader *py, size_t limit,
                  address_vec *listed);
/* 0 if it is gone. */
u64 asyncio_listed_task(const struct runtime *runtime, const struct py_reader *py, u64 entry);

/* The future that the task waits for, unless that is done; or 0. */
u64 asyncio_awaited(const struct runtime *runtime, const struct py_reader *py, u64 task);
/* Whether a future is a task that is not done, or stands for one, as those of gather() and shield() do. */
bool asyncio_holds_task(const struct py_reader *py, u64 future);
/* Whether a frame shows that its task, which awaits a plain future, does so in order to wait for another. */
bool asyncio_frame_awaits_task(const struct py_reader *py, const struct py_code *code, u64 frame,
                               bool is_innermost);
