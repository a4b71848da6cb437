/* Python objects in a live process. It runs on meanwhile, so every result is checked or best effort. */
#pragma once

#include "base/vec.h"
#include "offsets/layout.h"
#include "process/remote.h"

#define PY_MAX_TEXT_BYTES 16384
#define PY_MAX_DICT_ENTRIES 65536

struct py_reader {
	struct remote *memory;
	const struct py_table *table;
};

/* Where an object keeps a reference. It stays there for as long as the word at `guard` is unchanged. */
struct py_slot {
	u64 value; /* 0 if there is no such entry. */
	u64 address;
	u64 guard;
};

/* The bytes of a str or bytes as CPython stores them, at most `limit`. Returns the width of a character, or
 * 0. */
u8 py_read_raw(const struct py_reader *py, u64 object, bool is_bytes, size_t limit, byte_vec *raw);
/* Those bytes as a C string: UTF-8, unless `width` is PART_BYTES. The caller frees it. */
NEVER_NULL char *py_decode(const u8 *raw, size_t size, u8 width);
/* NULL unless the object is a str. */
char *py_read_text(const struct py_reader *py, u64 object);

/* The value for a key that is an ASCII string, or 0. */
u64 py_dict_find(const struct py_reader *py, u64 dict, const char *key);
/* The same in a dict whose keys are all small integers. It takes a few reads, however large the dict. */
u64 py_dict_find_number(const struct py_reader *py, u64 dict, u64 key);
struct py_slot py_attribute(const struct py_reader *py, u64 object, const char *name);

struct py_item {
	u64 key;
	u64 value;
};

typedef VEC(struct py_item) py_item_vec;

/* Appends those among the first PY_MAX_DICT_ENTRIES. */
void py_dict_items(const struct py_reader *py, u64 dict, py_item_vec *items);

/* The main interpreter's sys.modules, or 0. `interpreters` is where the head of their list is kept. */
u64 py_modules(const struct py_reader *py, u64 interpreters);
/* The dict of a type's own members, or 0. */
u64 py_type_dict(const struct py_reader *py, u64 type);
/* A global variable of a module, or 0. */
u64 py_module_variable(const struct py_reader *py, u64 module, const char *name);
