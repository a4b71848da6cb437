/* The arguments and local variables of a frame in a live process. A module's and a class's body have none. */
#pragma once

#include "python/containers.h"

#define PY_MAX_VARIABLES 256
/* Include/cpython/code.h. */
#define CO_VARARGS 4
#define CO_VARKEYWORDS 8

struct py_local {
	u64 name; /* A str. */
	u64 value;
	bool is_argument;
	u64 address; /* Of its place in the frame, which may hold a cell. */
};

typedef VEC(struct py_local) py_local_vec;

/* Replaces `locals` with the variables that are bound, arguments first. */
void py_frame_locals(const struct py_reader *py, u64 frame, py_local_vec *locals);
/* One of them, or a zeroed struct. */
struct py_local py_frame_variable(const struct py_reader *py, u64 frame, const char *name);
/* Its value, or 0. */
u64 py_frame_local(const struct py_reader *py, u64 frame, const char *name);
