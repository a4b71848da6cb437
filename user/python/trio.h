/* Trio's tasks in a live process (trio/_core/_run.py). Each but the first is a child of a task's nursery. */
#pragma once

#include "python/code_cache.h"

/* The set of all tasks, if the frame is that of trio.run(); or 0. */
u64 trio_tasks_in(const struct py_reader *py, const struct py_code *code, u64 frame);
/* The task that opened this one's nursery; 0 for the main task and Trio's own. */
u64 trio_parent(const struct py_reader *py, u64 task);
/* Whether a task that is in this function only waits for its children. */
bool trio_awaits_children(const struct py_code *code);
