/* Tuples, lists, sets and closures in a live process, which runs on meanwhile: see objects.h. */
#pragma once

#include "python/objects.h"

/* Of a tuple, a list, bytes or a str. */
u64 py_length(const struct py_reader *py, u64 sequence);
/* 0 beyond its end. */
u64 py_tuple_item(const struct py_reader *py, u64 tuple, u64 index);
/* Appends at most `limit` items of a tuple, list, set or frozenset. Returns false for any other object. */
bool py_items(const struct py_reader *py, u64 object, size_t limit, address_vec *items);
/* Likewise, for an instance of the built-in type of that name or of a subclass. */
bool py_items_as(const struct py_reader *py, u64 object, const char *type, size_t limit, address_vec *items);

/* Where a function's closure has the variable of that name, or -1. */
int py_closure_index(const struct py_reader *py, u64 function, const char *name);
/* Its value, or 0. */
u64 py_closure_value(const struct py_reader *py, u64 function, const char *name);
