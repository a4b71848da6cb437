#include "python/objects.h"

#include "base/cursor.h"
#include "base/text.h"
#include "bpf/contract.h"

/* Py_TPFLAGS_UNICODE_SUBCLASS, and in 2.7 Py_TPFLAGS_STRING_SUBCLASS. */
#define FLAG_STR (1ULL << 28)
#define FLAG_BYTES (1ULL << 27)
#define MOST_BASES 6
#define DIGIT_BITS 30
#define MOST_DIGITS 5

u64 py_field(const struct py_reader *py, u64 object, s64 offset)
{
	return object && offset != -1 ? remote_word(py->memory, object + (u64)offset) : 0;
}

u64 py_word(const struct py_reader *py, u64 object, int n)
{
	return py_field(py, object, py->table->walk.object_size + 8L * n);
}

u64 py_type(const struct py_reader *py, u64 object)
{
	return py_field(py, object, py->table->walk.object_type);
}

u64 py_type_flags(const struct py_reader *py, u64 type)
{
	return py_field(py, type, py->table->type_flags);
}

bool py_type_is(const struct py_reader *py, u64 type, const char *name)
{
	return remote_equals(py->memory, py_field(py, type, py->table->type_name), name);
}

bool py_is(const struct py_reader *py, u64 object, const char *type_name)
{
	return py_type_is(py, py_type(py, object), type_name);
}

bool py_is_instance(const struct py_reader *py, u64 object, const char *type_name)
{
	u64 type = py_type(py, object);

	for (int i = 0; type && i < MOST_BASES; i++, type = py_field(py, type, py->table->walk.type_base))
		if (py_type_is(py, type, type_name))
			return true;
	return false;
}

char *py_type_name(const struct py_reader *py, u64 type)
{
	char name[80] = {0};

	remote_read_some(py->memory, py_field(py, type, py->table->type_name), name, sizeof(name) - 1);
	return mem_string(name);
}

bool py_read_integer(const struct py_reader *py, u64 object, struct py_integer *number)
{
	s64 size = (s64)py_word(py, object, 0);
	bool is_negative = py->table->long_is_tagged ? (size & 3) == 2 : size < 0;
	u64 count = py->table->long_is_tagged ? (u64)size >> 3 : is_negative ? -(u64)size : (u64)size;
	u32 digits[MOST_DIGITS] = {0};

	*number = (struct py_integer){0, is_negative};
	if (!object || count > MOST_DIGITS ||
	    !remote_read(py->memory, object + (u64)py->table->walk.object_size + 8, digits, 4 * count) ||
	    digits[MOST_DIGITS - 1] >> (128 - (MOST_DIGITS - 1) * DIGIT_BITS))
		return false;
	while (count--)
		number->size = number->size << DIGIT_BITS | digits[count];
	return true;
}

double py_float(const struct py_reader *py, u64 object)
{
	u64 bits = py_word(py, object, 0);
	double value;

	memcpy(&value, &bits, sizeof(value));
	return value;
}

u32 py_small_int(const struct py_reader *py, u64 object)
{
	return (u32)py_field(py, object, py->table->walk.long_digits);
}

u8 py_read_raw(const struct py_reader *py, u64 object, bool is_bytes, size_t limit, byte_vec *raw)
{
	return py_read_raw_from(py, object, is_bytes, 0, limit, raw);
}

u8 py_read_raw_from(const struct py_reader *py, u64 object, bool is_bytes, u64 first, size_t limit,
                    byte_vec *raw)
{
	const struct py_layout *layout = &py->table->walk;
	u64 data = object + (u64)layout->bytes_data;
	u64 size = py_field(py, object, layout->bytes_size);
	u8 width = PART_BYTES;

	size -= MIN(size, first);
	if (!is_bytes && layout->has.unicode_names) {
		u64 state = py_field(py, object, layout->str_state);

		width = state >> layout->str_kind_shift & 7;
		size = MIN(size, limit) * width;
		data = object + (u64)(state >> layout->str_ascii_bit & 1 ? layout->str_ascii_data
		                                                         : layout->str_compact_data);
		if (!(state >> layout->str_compact_bit & 1))
			data = py_field(py, object, layout->str_compact_data);
		if (width != 1 && width != 2 && width != 4)
			return 0;
	}
	data += first * (width == PART_BYTES ? 1 : width);
	size = MIN(size, limit);
	vec_reserve(raw, size + 1);
	raw->len = size;
	return py_type(py, object) && remote_read(py->memory, data, raw->items, size) ? width : 0;
}

char *py_decode(const u8 *raw, size_t size, u8 width)
{
	size_t step = width == PART_BYTES ? 1 : width;
	byte_vec text = {0};

	for (struct cursor in = cursor_over(raw, size); in.left >= step;) {
		u32 character = (u32)cursor_uint(&in, step);

		if (!character)
			vec_append(&text, "\\x00", 4);
		else if (width == PART_BYTES)
			vec_push(&text, (u8)character);
		else
			text_put_code_point(&text, character);
	}
	vec_push(&text, '\0');
	return (char *)text.items;
}

char *py_read_text(const struct py_reader *py, u64 object)
{
	u64 flags = py_type_flags(py, py_type(py, object));
	byte_vec raw = {0};
	u8 width = flags & (py->table->walk.str_state >= 0 ? FLAG_STR : FLAG_BYTES)
	                   ? py_read_raw(py, object, false, PY_MAX_TEXT_BYTES, &raw)
	                   : 0;
	char *text = width ? py_decode(raw.items, raw.len, width) : NULL;

	vec_free(&raw);
	return text;
}

bool py_text_is(const struct py_reader *py, u64 object, const char *ascii)
{
	const struct py_layout *layout = &py->table->walk;
	s32 data = layout->has.unicode_names ? layout->str_ascii_data : layout->bytes_data;

	return object && remote_equals(py->memory, object + (u64)data, ascii);
}
