/* Dicts in a live process, and what is kept in them: attributes, globals and sys.modules. See objects.h. */
#pragma once

#include "python/objects.h"

#define PY_MAX_DICT_ENTRIES 65536

/* Where an object keeps a reference. It stays there for as long as the word at `guard` is unchanged. */
struct py_slot {
	u64 value; /* 0 if there is no such entry. */
	u64 address;
	u64 guard;
};

/* The value for a key that is an ASCII string, or 0. */
u64 py_dict_find(const struct py_reader *py, u64 dict, const char *key);
/* The same for a string of the target's. If the dict has that very object, no other key is read. */
u64 py_dict_find_text(const struct py_reader *py, u64 dict, u64 key);
/* The same in a dict whose keys are all small integers. It takes a few reads, however large the dict. */
u64 py_dict_find_number(const struct py_reader *py, u64 dict, u64 key);
/* An instance's own attribute, in its dict or in one of its __slots__. The latter has no guard. */
struct py_slot py_attribute(const struct py_reader *py, u64 object, const char *name);

struct py_item {
	u64 key;
	u64 value;
};

typedef VEC(struct py_item) py_item_vec;

/* Appends its first items, at most `limit`. Deleted entries are passed over. */
void py_dict_items(const struct py_reader *py, u64 dict, size_t limit, py_item_vec *items);

/* Where the entries of a dict are, or those of an instance that has none. */
struct py_entries {
	u64 start; /* Each ends with its key and its value. */
	u64 count;
	size_t words;
	u64 values; /* If not 0, the keys are the class's, and this array has the values. */
	u64 bytes;  /* That the table takes, beside the object. */
};

struct py_entries py_dict_entries(const struct py_reader *py, u64 dict);
/* An instance's dict, or else 0 and its entries. */
u64 py_instance_dict(const struct py_reader *py, u64 object, u64 type, struct py_entries *entries);

/* A name in __slots__ has a PyMemberDef of five words: its name, its kind and its offset come first. */
struct py_member {
	u64 name; /* A C string. */
	u64 kind;
	u64 offset;
	u64 rest[2];
};

typedef VEC(struct py_member) py_member_vec;

/* Appends those of a class and of its first bases. */
void py_members(const struct py_reader *py, u64 type, py_member_vec *members);

struct py_named {
	char name[64];
	u64 value;
};

typedef VEC(struct py_named) py_attribute_vec;

/* Appends an instance's first attributes, until there are `limit`. */
void py_attributes(const struct py_reader *py, u64 object, size_t limit, py_attribute_vec *attributes);
/* A member of a class or of one of its first bases, or 0. */
u64 py_class_attribute(const struct py_reader *py, u64 type, const char *name);

/* Its PyInterpreterState, or 0. `interpreters` is where the head of their list is kept. */
u64 py_main_interpreter(const struct py_reader *py, u64 interpreters);
/* Its sys.modules, or 0. */
u64 py_modules(const struct py_reader *py, u64 interpreters);
/* The dict of a type's own members, or 0. */
u64 py_type_dict(const struct py_reader *py, u64 type);
/* A global variable of a module, or 0. */
u64 py_module_variable(const struct py_reader *py, u64 module, const char *name);
