#include "targets/layout_ids.h"

/* A forked child may be walked with its parent's config before we have heard of it. */
#define FREE_AFTER 3

u16 layout_ids_get(layout_slot_vec *slots, struct process_maps *maps, const struct py_layout *layout)
{
	struct layout_slot *chosen = NULL;

	vec_for(slot, slots) {
		if (memcmp(&slot->layout, layout, sizeof(*layout)) == 0) {
			slot->idle = 0;
			return slot->id;
		}
		chosen = slot->idle >= FREE_AFTER && (!chosen || slot->idle > chosen->idle) ? slot : chosen;
	}
	/* Slot 0 stays empty, so that no id is 0. */
	if (slots->len + 1 < MAX_LAYOUTS) {
		vec_push(slots, (struct layout_slot){.id = (u16)(slots->len + 1 - MAX_LAYOUTS)});
		chosen = &vec_last(slots);
	}
	if (!chosen)
		return 0;
	*chosen = (struct layout_slot){.layout = *layout, .id = (u16)(chosen->id + MAX_LAYOUTS)};
	process_maps_set_layout(maps, chosen->id % MAX_LAYOUTS, layout);
	return chosen->id;
}

void layout_ids_age(layout_slot_vec *slots)
{
	vec_for(slot, slots)
		slot->idle++;
}

void layout_ids_keep(layout_slot_vec *slots, u16 id)
{
	if (id)
		slots->items[id % MAX_LAYOUTS - 1].idle = 0;
}
