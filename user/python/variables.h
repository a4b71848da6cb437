/* The arguments and local variables of a frame in a live process. A module's and a class's body have none. */
#pragma once

#include "python/containers.h"

#define PY_MAX_VARIABLES 256

struct py_local {
	u64 name; /* A str. */
	u64 value;
	bool is_argument;
};

typedef VEC(struct py_local) py_local_vec;

/* Replaces `locals` with the variables that are bound, arguments first. */
void py_frame_locals(const struct py_reader *py, u64 frame, py_local_vec *locals);
/* The value of one, or 0. */
u64 py_frame_local(const struct py_reader *py, u64 frame, const char *name);
