/* BPF applies --comm, --user and --cgroup at each sample, so an empty profile does not say which of them
 * failed. */
#pragma once

#include "targets/tracker.h"

/* A sentence with the cause and what to try instead, or NULL if some process does pass. The caller frees it.
 */
char *why_none_selected(const struct tracker *tracker);
