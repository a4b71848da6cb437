/* The asyncio tasks that exist now, from 3.14 on. Of one that runs, only the outermost coroutine is known. */
#pragma once

#include "stacks/owners.h"
#include "stacks/resolve.h"

/* In one process. */
#define TASKS_MAX 10000

/* Each task's stack starts with those of the tasks that await it. */
void tasks_list(struct target *target, struct user_walker *walker, struct resolver *resolver,
                struct owners *owners, u64 now, sample_fn *visit, void *context);
