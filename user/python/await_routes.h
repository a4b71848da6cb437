/*
 * gather(), wait_for() and task groups tie a task to its awaiter with a Python callback, which keeps the
 * awaiter in a closure or an attribute. BPF cannot look names up. So that is done here, once for each such
 * function, and the pointers that were followed become its struct await_route.
 */
#pragma once

#include "python/code_cache.h"

/* Whether it is one of those functions. */
bool await_route_is_known(const struct py_code *code);
/* Adds a route from a live callback that has that code. Returns false if there is none, or nothing new. */
bool await_route_learn(struct py_asyncio *asyncio, const struct py_reader *py, const struct py_code *code,
                       u64 callback);
