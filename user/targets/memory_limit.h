/*
 * One limit for all that grows with the targets and can be made again: unwind tables, symbols, perf maps and
 * the names of code objects. What samples have needed least recently goes first.
 */
#pragma once

#include "targets/tracker.h"

/*
 * Call it after tracker_tidy(). What samples need right now stays, and if that alone is too much, the modules
 * are told that memory is full. Returns the bytes that are held.
 */
size_t memory_limit_enforce(struct tracker *tracker, size_t limit);
