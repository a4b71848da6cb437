/* Context variables in a live process (Python/context.c and hamt.c). See objects.h. */
#pragma once

#include "python/objects.h"

/* The Context among the first words of a thread's or a greenlet's state, or 0. */
u64 context_in(const struct py_reader *py, u64 state);
/* The object that holds a context's variables. It never changes: setting one replaces it. */
u64 context_variables(const struct py_reader *py, u64 context);
/* The value of the variable that was made with this name, or 0. */
u64 context_value(const struct py_reader *py, u64 context, const char *name);
