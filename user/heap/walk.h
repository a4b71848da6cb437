/*
 * Follows references from the roots that it is given, and counts each object once, at the cheapest place that
 * leads to it.
 *
 * An object with one reference belongs to its referrer, so nothing is kept of it but a mark. Only the others
 * become nodes, which wait until no cheaper path can turn up, and remember the deepest place that all their
 * referrers are beneath.
 */
#pragma once

#include "heap/census.h"
#include "heap/marks.h"
#include "heap/references.h"
#include "modules/address_space.h"

struct node {
	u64 address;
	u32 place;
	u32 keeper;  /* Every referrer is at or beneath this place. */
	u32 other;   /* The place of the referrer that has raised it that far. */
	u32 parent;  /* The node in whose part it was found, or 0. */
	float bytes; /* With those of the objects that belong to it. */
	u8 step;
	u8 stage;
	bool is_done;
};

/* A reference that is yet to be followed, or with `part` the rest of a container. */
struct pending {
	struct reference reference;
	u32 from;
	u32 part;
};

struct heap_walk {
	struct census *census;
	struct places *places;
	struct heap_types *types;
	const struct address_space *code;
	u64 most_bytes;
	u64 steps_left;
	u64 steps_taken;
	struct referrer referrer;
	struct object_marks marks;
	VEC(struct node) nodes;
	id_vec index; /* Of the nodes, by open addressing. */
	id_vec queues[PLACE_MOST_COST + 1];
	VEC(struct pending) stack;
	id_vec tasks; /* Nodes that wait for walk_tasks(). */
	struct hashmap task_places;
	struct hashmap
	        slots; /* Of long containers' variables, by node: one may be bound again while it waits. */
	u32 current;
	u8 stage;
	bool takes_tasks;
};

/* Set the fields up to `steps_left` first. */
void walk_init(struct heap_walk *walk, bool shows_keys);
void walk_free(struct heap_walk *walk);

/* Makes the object a root, whoever else refers to it. */
void walk_add_root(struct heap_walk *walk, u64 address, u32 place, enum step step);
/* Follows what walk->referrer has just found, from a root. */
void walk_add_found(struct heap_walk *walk, u32 place);
/* Counts all that the roots so far lead to. What later roots lead to as well is not shared with those. */
void walk_stage(struct heap_walk *walk);
/* The stage of the unfinished coroutines, which earlier stages have passed over. */
void walk_tasks(struct heap_walk *walk);
/* Moves what several holders keep alive to places of its own. */
void walk_settle_shares(struct heap_walk *walk);

/* The root for the calls of a frame's function, or 0 if that cannot be read. */
u32 walk_frame_place(struct heap_walk *walk, u64 frame, enum place_kind kind);
