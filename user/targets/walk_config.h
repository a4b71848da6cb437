/* Tells BPF how to walk one process. */
#pragma once

#include "kernel/process_maps.h"
#include "targets/target.h"

/* `now` is a time up to which every process event has been applied. Returns false if the map is full. */
bool walk_config_upload(struct process_maps *maps, struct target *target, u64 now);
