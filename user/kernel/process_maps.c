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

u16 process_maps_layout_id(struct process_maps *maps, const struct py_layout *layout)
{
	u32 id = (u32)maps->known_layouts.len + 1;

	for (size_t i = 0; i < maps->known_layouts.len; i++)
		if (memcmp(&maps->known_layouts.items[i], layout, sizeof(*layout)) == 0)
			return (u16)(i + 1);
	if (bpf_map_update_elem(maps->layouts, &id, layout, BPF_ANY) != 0)
		return 0;
	vec_push(&maps->known_layouts, *layout);
	return (u16)id;
}
