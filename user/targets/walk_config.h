/* Tells BPF how to walk one process. */
#pragma once

#include "targets/layout_ids.h"
#include "targets/target.h"

/* `now` is a time up to which every process event has been applied. Returns false if a map is full. */
bool walk_config_upload(struct process_maps *maps, layout_slot_vec *layouts, struct target *target, u64 now);
