/* The values of dates, times, UUIDs, paths, and NumPy's scalars and arrays, for value_text.h. */
#pragma once

#include "python/objects.h"

/* NULL unless `type`, which is the object's or a base of that, is one of these. The caller frees it. */
char *library_value(const struct py_reader *py, u64 object, const char *type);
