/* Makes a name or a path fit a column, giving up first what says least. The caller frees each result. */
#pragma once

#include "base/memory.h"

/* "a<b<c>, d>::f(int)" is "a<..>::f(..)", and "f.<locals>.g" is "f.g". */
NEVER_NULL char *shorten_brackets(const char *name);
/* Brackets go first, then the end of the class's name, and last the middle. */
NEVER_NULL char *shorten_name(const char *name, size_t width);
/* Whole directories go first. A library keeps its package: "django/../compiler.py:12". */
NEVER_NULL char *shorten_path(const char *path, size_t width);
