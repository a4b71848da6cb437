/*
 * Gives each distinct layout a slot in BPF's array of them, and takes the slot back once no process has that
 * layout. BPF keeps a copy of the last layout that it used, by id, so a slot's next layout gets another id.
 */
#pragma once

#include "kernel/process_maps.h"

struct layout_slot {
	struct py_layout layout;
	u16 id;
	u32 idle; /* Calls of layout_ids_age() since it was last in use. */
};

typedef VEC(struct layout_slot) layout_slot_vec;

/* 0 if there is no room. */
u16 layout_ids_get(layout_slot_vec *slots, struct process_maps *maps, const struct py_layout *layout);
/* About once a second: age all, then keep each that a process has. */
void layout_ids_age(layout_slot_vec *slots);
void layout_ids_keep(layout_slot_vec *slots, u16 id);
