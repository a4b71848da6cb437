/* Stands in for kernel/process_maps.c, so that the process table runs without BPF. Include it in one file. */
#pragma once

#include "base/hashmap.h"
#include "kernel/process_maps.h"

static struct {
	struct hashmap tracked;
	struct hashmap configs;
	struct py_layout layouts[MAX_LAYOUTS];
	size_t room; /* Of each. */
} fake;

static inline void fake_maps_reset(size_t room)
{
	hashmap_free(&fake.tracked);
	hashmap_free(&fake.configs);
	fake.tracked = HASHMAP(u32, bool);
	fake.configs = HASHMAP(u32, struct process_config);
	fake.room = room;
}

static void *put_if_room(struct hashmap *map, u32 pid)
{
	return hashmap_find(map, &pid) || map->len < fake.room ? hashmap_put(map, &pid) : NULL;
}

/* NOLINTBEGIN(misc-definitions-in-headers): these take the place of the real ones as the test is linked. */
bool process_maps_track(UNUSED struct process_maps *maps, u32 pid, UNUSED bool awaits_exec)
{
	return put_if_room(&fake.tracked, pid);
}

bool process_maps_configure(UNUSED struct process_maps *maps, u32 pid, const struct process_config *config)
{
	struct process_config *entry = put_if_room(&fake.configs, pid);

	if (entry)
		*entry = *config;
	return entry;
}

void process_maps_untrack(UNUSED struct process_maps *maps, u32 pid, UNUSED u64 time)
{
	hashmap_remove(&fake.tracked, &pid);
}

void process_maps_unconfigure(UNUSED struct process_maps *maps, u32 pid)
{
	hashmap_remove(&fake.configs, &pid);
}

void process_maps_set_layout(UNUSED struct process_maps *maps, u32 slot, const struct py_layout *layout)
{
	fake.layouts[slot] = *layout;
}

/* NOLINTEND(misc-definitions-in-headers) */
