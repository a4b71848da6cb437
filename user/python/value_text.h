/*
 * A value for people to read, spelt much as repr() would but briefly. No code of the process runs, so a value
 * is shown only as far as its type's layout is known. Any other object shows its class and its attributes.
 */
#pragma once

#include "python/objects.h"

#define VALUE_USUAL_TEXT 300

/* A longer string shows its start and its end. The caller frees the result. */
NEVER_NULL char *value_text(const struct py_reader *py, u64 object, size_t longest_text);
