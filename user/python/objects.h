/*
 * Python objects in a live process: their fields, types, numbers and text. containers.h and dicts.h build on
 * this. An object is known by its address, and 0 stands for none. Every function accepts 0, and gives 0, NULL
 * or false for what cannot be read, so calls can be nested and checked once.
 *
 * The process runs on meanwhile and may be hostile, so no address or length that is read can be trusted.
 */
#pragma once

#include "base/vec.h"
#include "offsets/layout.h"
#include "process/remote.h"

#define PY_MAX_TEXT_BYTES 16384
#define HEAP_TYPE (1U << 9) /* Py_TPFLAGS_HEAPTYPE, which every class statement gives. */

struct py_reader {
	struct remote *memory;
	const struct py_table *table;
};

/* The word at an offset in any struct. The tables have -1 for a field that a version lacks, which gives 0. */
u64 py_field(const struct py_reader *py, u64 object, s64 offset);
/* The nth word after an object's header. The first is a container's length, or what a cell holds. */
u64 py_word(const struct py_reader *py, u64 object, int n);

u64 py_type(const struct py_reader *py, u64 object);
u64 py_type_flags(const struct py_reader *py, u64 type);
/* Whether the type has this tp_name. */
bool py_type_is(const struct py_reader *py, u64 type, const char *name);
/* Whether the object's type, and not merely a base of that, has it. */
bool py_is(const struct py_reader *py, u64 object, const char *type_name);

/* Whether its type or one of that type's first bases has it. */
bool py_is_instance(const struct py_reader *py, u64 object, const char *type_name);
/* Its tp_name, or "". The caller frees it. */
NEVER_NULL char *py_type_name(const struct py_reader *py, u64 type);

struct py_integer {
	unsigned __int128 size;
	bool is_negative;
};

/* Of an int, or in 2.7 a long. Returns false if it is too large. */
bool py_read_integer(const struct py_reader *py, u64 object, struct py_integer *number);
double py_float(const struct py_reader *py, u64 object);
/* The value of an int or a bool that is known to lie between 1 and 2 to the 30th. */
u32 py_small_int(const struct py_reader *py, u64 object);

/* The bytes of a str or bytes as CPython stores them, at most `limit`. Returns the width of a character, or
 * 0. */
u8 py_read_raw(const struct py_reader *py, u64 object, bool is_bytes, size_t limit, byte_vec *raw);
/* Likewise, from that character on. */
u8 py_read_raw_from(const struct py_reader *py, u64 object, bool is_bytes, u64 first, size_t limit,
                    byte_vec *raw);
/* Those bytes as a C string: UTF-8, unless `width` is PART_BYTES. The caller frees it. */
NEVER_NULL char *py_decode(const u8 *raw, size_t size, u8 width);
/* NULL unless the object is a str. */
char *py_read_text(const struct py_reader *py, u64 object);
/* Whether a str is that identifier, of under 64 characters. */
bool py_text_is(const struct py_reader *py, u64 object, const char *ascii);
