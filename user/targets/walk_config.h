/* Tells BPF how to walk one process. */
#pragma once

#include "targets/target.h"

/* A search for an eval_anchor costs a stack copy, so a process gets only so many. */
#define MAX_ANCHOR_SEARCHES 64

/* `now` is a time up to which every process event has been applied. Returns false if the map is full. */
bool walk_config_upload(struct programs *programs, struct target *target, u64 now);
