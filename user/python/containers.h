/* Tuples, lists, sets and closures in a live process, which runs on meanwhile: see objects.h. */
#pragma once

#include "python/objects.h"

/* The nth word after an object's header, or 0. That is a container's length, or what a cell holds. */
u64 py_word(const struct py_reader *py, u64 object, int n);
/* Whether its type, and not merely a base of that, has this tp_name. */
bool py_is(const struct py_reader *py, u64 object, const char *type_name);

/* Appends at most `limit` items of a tuple, list, set or frozenset. Returns false for any other object. */
bool py_items(const struct py_reader *py, u64 object, size_t limit, address_vec *items);

/* Where a function's closure has the variable of that name, or -1. */
int py_closure_index(const struct py_reader *py, u64 function, const char *name);
/* Its value, or 0. */
u64 py_closure_value(const struct py_reader *py, u64 function, const char *name);
