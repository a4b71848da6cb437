/* A thread's name, as the threading module knows it. */
#pragma once

#include "python/dicts.h"
#include "python/runtime.h"

/* `thread_id` is that of the thread state. */
struct py_slot python_thread_name(struct runtime *runtime, const struct py_reader *py, u64 thread_id,
                                  u64 now);
