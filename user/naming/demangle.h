/* From a symbol to the name that its author wrote. */
#pragma once

#include "base/memory.h"

/*
 * Demangles C++, Rust, Cython, mypyc and numba, without parameter lists, and drops what the compiler appends
 * to the pieces and clones of a function (".cold", ".isra.0"). The caller frees the result.
 */
NEVER_NULL char *demangle(const char *symbol);
/* Also says whether the function was written in Python, or in Cython. */
NEVER_NULL char *demangle_noting_python(const char *symbol, bool *is_python);
