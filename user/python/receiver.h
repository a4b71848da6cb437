/*
 * Whether a frame's first argument tells the class that a method runs for. It does if it is called `self` or
 * `cls`, and neither the method nor a closure within it can assign to it or delete it.
 */
#pragma once

#include "python/code_cache.h"

struct receiver {
	bool is_steady;
	u8 flags; /* The class_flags with which the walker must have found its class. */
};

/* Reads the code object from the process. One that has gone meanwhile is not steady. */
struct receiver receiver_of(const struct py_reader *py, const struct py_code *code);
/* The name of the class, among `type` and its bases, whose method the code is; or NULL. The caller frees it.
 */
char *receiver_defining_class(const struct py_reader *py, const struct py_code *code, u64 type);
/*
 * The file of the module that defines a class, or NULL unless the class still has that name. The caller frees
 * it. Its line is known from 3.13. `interpreters` is as for py_modules().
 */
char *receiver_class_file(const struct py_reader *py, u64 interpreters, u64 type, const char *name,
                          u32 *line);
