/*
 * Finds where an interpreter counts the code objects that it makes, for bpf/python_known.h.
 *
 * From 3.13 that is interp->func_state.next_version, which moves between patch releases and is not published.
 * A cache follows it, in which a code object's version is the number of its slot. So code objects that we
 * know give its place away. Free-threaded builds leave that cache empty.
 */
#pragma once

#include "python/code_cache.h"
#include "python/runtime.h"

/* Call it for each code object that is added. It searches ever more rarely, and returns true on finding it.
 */
bool code_counter_search(struct runtime *runtime, const struct code_cache *codes, struct remote *memory);
