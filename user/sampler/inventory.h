/* What `dump` reads of a process after its threads' stacks: its tasks and greenlets, and the values in
 * frames. */
#pragma once

#include "python/values.h"
#include "sampler/tasks.h"

/* Of each kind, in one process. */
#define INVENTORY_MAX 10000
/* Of the tasks that await one task. */
#define INVENTORY_MAX_AWAITERS 8

/* The visitor takes the values. A task's sample has its name, and its process's main thread. */
typedef void inventory_fn(void *context, enum stack_owner owner, const struct sample *sample,
                          stack_values values);

/* Passes on each task and each parked greenlet. Of a task that runs, only the name is known. Values are
 * read unless `longest_text` is 0. */
void inventory_list(struct tasks *tasks, size_t longest_text, inventory_fn *visit, void *context);

struct inventory_hint {
	size_t tasks;
	bool uses_greenlets; /* Counting those would take a pass over the heap. */
};

/* What inventory_list() would find, as far as that is cheap to tell. */
struct inventory_hint inventory_hint(struct tasks *tasks, u32 pid);

/* Of a thread that has been sampled. With `async`, the tasks that await its own are included. */
stack_values inventory_thread_values(struct tasks *tasks, u32 pid, u32 tid, bool async, size_t longest_text);
