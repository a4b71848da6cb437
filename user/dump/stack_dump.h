/* The output of `pyebpf dump`: one stack for each thread, task and greenlet, as text or JSON. */
#pragma once

#include "python/values.h"
#include "reading/view.h"

struct dumped_stack {
	struct sample sample;
	enum stack_owner owner;
	const char *state;
	stack_values values;
	u64 seen_at; /* Unix time. */
};

struct dump_style {
	bool as_json;
	bool with_values;
	size_t longest_text;
};

/* The stacks must be grouped by process, and within each in the order of enum stack_owner. */
void stack_dump_write(struct view *view, const struct dumped_stack *stacks, size_t count,
                      struct dump_style style, FILE *out);
