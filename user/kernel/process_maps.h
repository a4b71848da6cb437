/*
 * The BPF maps that say whom to sample and how to walk them. All are keyed by the PID in our namespace. BPF
 * writes to them too, on fork and exec; docs/internals/architecture.md has the rules that keep the two sides
 * in order.
 */
#pragma once

#include "base/vec.h"
#include "bpf/contract.h"

struct process_maps {
	int tracked;
	int configs;
	int layouts;
};

/* These return false if the map is full. An entry that BPF has made is left as it is. */
bool process_maps_track(struct process_maps *maps, u32 pid, bool awaits_exec);
bool process_maps_configure(struct process_maps *maps, u32 pid, const struct process_config *config);
/* Unless the entry is for a fork or exec after the time. */
void process_maps_untrack(struct process_maps *maps, u32 pid, u64 time);
void process_maps_unconfigure(struct process_maps *maps, u32 pid);
void process_maps_set_layout(struct process_maps *maps, u32 slot, const struct py_layout *layout);
