/* The variables of a stack's frames, as value_text.h spells them. */
#pragma once

#include "python/code_cache.h"

struct py_value {
	char *name; /* Both have passed through text_printable(). */
	char *text;
	bool is_argument;
};

struct frame_values {
	char *file; /* With the next, it tells the function. */
	u32 first_line;
	VEC(struct py_value) values;
};

/* Of a stack, outermost frame first. */
typedef VEC(struct frame_values) stack_values;

struct value_options {
	u64 modules; /* sys.modules */
	size_t longest_text;
};

/* Appends those of a frame that runs this code. */
void stack_values_add(stack_values *stack, const struct py_reader *py, const struct py_code *code, u64 frame,
                      struct value_options options);
/* Frees all but the first `count` frames. */
void stack_values_cut(stack_values *stack, size_t count);
