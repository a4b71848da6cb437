#include "kernel/process_maps.h"

#include <bpf/bpf.h>
#include <errno.h>

bool process_maps_track(struct process_maps *maps, u32 pid, bool awaits_exec)
{
	struct tracked entry = {.awaits_exec = awaits_exec};

	return bpf_map_update_elem(maps->tracked, &pid, &entry, BPF_NOEXIST) == 0 || errno == EEXIST;
}

void process_maps_untrack(struct process_maps *maps, u32 pid, u64 time)
{
	int map = maps->tracked;
	struct tracked entry;

	if (bpf_map_lookup_elem(map, &pid, &entry) == 0 && entry.since <= time)
		bpf_map_delete_elem(map, &pid);
}

bool process_maps_configure(struct process_maps *maps, u32 pid, const struct process_config *config)
{
	return bpf_map_update_elem(maps->configs, &pid, config, BPF_ANY) == 0;
}

void process_maps_unconfigure(struct process_maps *maps, u32 pid)
{
	bpf_map_delete_elem(maps->configs, &pid);
}

void process_maps_set_layout(struct process_maps *maps, u32 slot, const struct py_layout *layout)
{
	bpf_map_update_elem(maps->layouts, &slot, layout, BPF_ANY);
}
