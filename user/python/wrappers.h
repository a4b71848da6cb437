/* Recognises the call by which a decorator passes its arguments on, as in `function(*args, **kwargs)`. */
#pragma once

#include "python/code_cache.h"

/* By the code's name alone, so that few code objects need be read. */
bool wrapper_is_possible(const struct py_table *table, const struct py_code *code);
/* Whether the function takes any arguments, and spreads some into a call at that offset. */
bool wrapper_passes_on(const struct py_reader *py, const struct py_code *code, s32 offset);
