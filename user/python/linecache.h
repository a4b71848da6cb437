/* Source that only the process has: notebook cells, the REPL's input, and what libraries generate. */
#pragma once

#include "python/objects.h"

/* The text that the module linecache holds for a name that is no file's, or NULL. The caller frees it. */
char *linecache_text(const struct py_reader *py, u64 modules, const char *file);
/* The number in "In[4]", if IPython has compiled a cell under that name. Otherwise 0. */
u32 linecache_cell_number(const struct py_reader *py, u64 modules, const char *file);
