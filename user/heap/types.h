/*
 * Tells objects from other memory, and knows their types. A word counts as a reference if it leads to a
 * plausible count of references and to a type, which is something whose own type derives from `type`.
 */
#pragma once

#include "profile/profile.h"
#include "python/dicts.h"

/* How an object is laid out: by its first base that needs more than a scan of its words. */
enum form {
	FORM_PLAIN,
	FORM_DATA, /* It has no references. */
	FORM_INT,
	FORM_STR,
	FORM_TUPLE,
	FORM_LIST,
	FORM_DICT,
	FORM_SET,
	FORM_DEQUE,
	FORM_QUEUE, /* A SimpleQueue, where that has an array of its own and no list. */
	FORM_WEAK,
	FORM_TYPE,
	FORM_FUNCTION,
	FORM_FRAME,
	FORM_GENERATOR,
	FORM_COROUTINE,
	FORM_BYTEARRAY,
	FORM_ARRAY,
	FORM_NDARRAY,
	FORM_TENSOR,
	FORM_DESCRIPTOR, /* A file or a socket. */
};

/* Modules/_queuemodule.c: the word that leads to its items. Their room and their number follow. */
#define QUEUE_ITEMS 3
#define DEQUE_BLOCK_ITEMS 64 /* Modules/_collectionsmodule.c */

struct slot {
	u32 offset;
	u32 name;
};

struct heap_type {
	u64 address;
	u32 name; /* As its module and its qualified name. */
	enum form form;
	u32 before; /* Bytes that are allocated before an instance. */
	u32 size, item_size;
	u32 base_size; /* The part that has the form. */
	s32 dict_offset, weak_offset;
	bool has_attributes;
	VEC(struct slot) slots;
};

struct heap_object {
	u64 address;
	const struct heap_type *type;
	u64 references;
};

struct heap_types {
	const struct py_reader *py;
	struct profile *profile; /* It has the names. */
	u64 type_type;
	struct hashmap known; /* To struct heap_type *. */
	struct hashmap names; /* From the address of a str. */
};

void heap_types_init(struct heap_types *types, const struct py_reader *py, struct profile *profile,
                     u64 any_type);
void heap_types_free(struct heap_types *types);

/* Returns false unless a living object is there. */
bool heap_object_at(struct heap_types *types, u64 address, struct heap_object *object);
/* The same, for what may as well be a C struct that has a pointer to a type. */
bool heap_guess_object(struct heap_types *types, u64 address, struct heap_object *object);
/* The text of a str that is expected to stay, as names do; or 0. */
u32 heap_name_at(struct heap_types *types, u64 address);
/* A class's module, and its name there. */
void heap_class_names(struct heap_types *types, u64 type, u32 *module, u32 *name);
