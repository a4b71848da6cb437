/*
 * asyncio's futures and tasks in a live process, whether they are written in C, as usual, or in Python, as
 * nest_asyncio makes them. See objects.h.
 */
#pragma once

#include "python/containers.h"

/* Whether it is an instance of _asyncio.Future. A task in C is one too. */
bool future_is_native(const struct py_reader *py, u64 future);
bool future_is_task(const struct py_reader *py, u64 future);
/* Whether it is not done, and something waits for it. */
bool future_is_pending(const struct py_reader *py, u64 future);
/* Appends the first few functions that will run when it is done. */
void future_callbacks(const struct py_reader *py, u64 future, address_vec *callbacks);
/* The task that such a function wakes, if it is a task's own method; or 0. */
u64 future_woken_task(const struct py_reader *py, u64 callback);
