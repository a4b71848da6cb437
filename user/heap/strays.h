/*
 * The objects that no root leads to, which are found in the allocator's blocks. As the collector would, this
 * tells those that only refer to each other from those that something else holds.
 */
#pragma once

#include "heap/walk.h"
#include "python/runtime.h"

/* The last stages of a walk. It also counts the allocator's free space. */
void strays_walk(struct heap_walk *walk, const struct runtime *runtime);
