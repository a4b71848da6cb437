/* What `dump` reads of a process after its threads' stacks: its tasks and greenlets, and the values in
 * frames. */
#pragma once

#include "python/values.h"
#include "sampler/tasks.h"

/* Of each kind, in one process. */
#define INVENTORY_MAX 10000

/* The visitor takes the values. A task's sample has its name, and its process's main thread. */
typedef void inventory_fn(void *context, enum stack_owner owner, const struct sample *sample,
                          stack_values values);

/* Passes on each task and each parked greenlet. Of a task that runs, only the name is known. */
void inventory_list(struct tasks *tasks, bool with_values, inventory_fn *visit, void *context);

struct inventory_count {
	size_t tasks, greenlets;
};

struct inventory_count inventory_count(struct tasks *tasks, u32 pid);

/* Of a thread that has been sampled. With `async`, the tasks that await its own are included. */
stack_values inventory_thread_values(struct tasks *tasks, u32 pid, u32 tid, bool async);
