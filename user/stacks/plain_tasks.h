/*
 * Tasks that keep their coroutine in an attribute: asyncio's in Python, and Trio's. The walker knows only the
 * layout of asyncio's tasks in C, so the way from one of these to the next is found here, by names.
 */
#pragma once

#include "stacks/user_walk.h"

/* As user_walk_task(), with the walker aimed at the process. `part` is for its own use. */
void plain_task_walk(struct user_walker *walker, const struct py_reader *py, u64 task, bool is_trios,
                     struct chain_copy *chain, struct chain_copy *part);
