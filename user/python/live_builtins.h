/*
 * Names an extension's functions from the objects that it has made in a running process. PyO3, pybind11 and
 * hand-written Rust build their tables as they are imported, so the file holds none.
 */
#pragma once

#include "naming/builtins.h"
#include "python/runtime.h"

/*
 * Adds the functions of the modules that the file defines, by its own addresses. `bias` is where the process
 * has it. Returns false, having added none, if no such module has finished its import.
 */
bool live_builtins_read(struct builtins *builtins, const struct image *image, u64 bias,
                        const struct runtime *runtime, struct remote *memory);
