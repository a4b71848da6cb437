/* The output of `pyebpf dump`: one stack for each thread, as text or JSON. */
#pragma once

#include "analysis/view.h"

struct dumped_stack {
	struct sample sample;
	const char *state; /* NULL for a suspended asyncio task. */
};

/* The stacks must be grouped by process, with each one's tasks after its threads. */
void stack_dump_write(struct view *view, const struct dumped_stack *stacks, size_t count, bool as_json,
                      FILE *out);
