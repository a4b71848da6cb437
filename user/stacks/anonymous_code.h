/*
 * Anonymous code has no file to be read later. It is unwound by its bytes and named by the process's perf
 * map, and both are out of reach once the process has ended.
 */
#pragma once

#include "stacks/raw_sample.h"
#include "targets/target.h"

/* Reads what a sample that has to wait will need of those. With a `now` of 0, the perf map is left alone. */
void anonymous_code_keep(struct target *target, const struct raw_sample *sample, u64 now);
