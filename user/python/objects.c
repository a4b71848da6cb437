#include "python/objects.h"

#include "base/cursor.h"
#include "base/text.h"
#include "bpf/contract.h"

#define DIGIT_BITS 30
#define KEYS_GENERAL 0
/* Py_TPFLAGS_UNICODE_SUBCLASS, and in 2.7 Py_TPFLAGS_STRING_SUBCLASS. */
#define FLAG_STR (1ULL << 28)
#define FLAG_BYTES (1ULL << 27)

static u64 field(const struct py_reader *py, u64 object, s32 offset)
{
	return object ? remote_word(py->memory, object + (u64)offset) : 0;
}

u8 py_read_raw(const struct py_reader *py, u64 object, bool is_bytes, size_t limit, byte_vec *raw)
{
	const struct py_layout *layout = &py->table->walk;
	u64 data = object + (u64)layout->bytes_data;
	u64 size = field(py, object, layout->bytes_size);
	u8 width = PART_BYTES;

	if (!is_bytes && layout->has.unicode_names) {
		u64 state = field(py, object, layout->str_state);

		width = state >> layout->str_kind_shift & 7;
		size = MIN(size, limit) * width;
		data = object + (u64)(state >> layout->str_ascii_bit & 1 ? layout->str_ascii_data
		                                                         : layout->str_compact_data);
		if (!(state >> layout->str_compact_bit & 1))
			data = field(py, object, layout->str_compact_data);
		if (width != 1 && width != 2 && width != 4)
			return 0;
	}
	size = MIN(size, limit);
	vec_reserve(raw, size + 1);
	raw->len = size;
	return field(py, object, layout->object_type) && remote_read(py->memory, data, raw->items, size)
	               ? width
	               : 0;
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
	u64 flags = field(py, field(py, object, py->table->walk.object_type), py->table->type_flags);
	byte_vec raw = {0};
	u8 width = flags & (py->table->walk.str_state >= 0 ? FLAG_STR : FLAG_BYTES)
	                   ? py_read_raw(py, object, false, PY_MAX_TEXT_BYTES, &raw)
	                   : 0;
	char *text = width ? py_decode(raw.items, raw.len, width) : NULL;

	vec_free(&raw);
	return text;
}

u64 py_read_unsigned(const struct py_reader *py, u64 object)
{
	const struct py_table *table = py->table;
	u32 digits[3] = {0};

	if (table->long_size < 0)
		return field(py, object, table->walk.long_digits);

	u64 count = field(py, object, table->long_size) >> table->long_size_shift;

	if (count > COUNT(digits) ||
	    !remote_read(py->memory, object + (u64)table->walk.long_digits, digits, count * sizeof(u32)))
		return 0;
	return digits[0] | (u64)digits[1] << DIGIT_BITS | (u64)digits[2] << 2 * DIGIT_BITS;
}

/* Entries are (hash, key, value), or (key, value). In a split dict the values are in an array apart. */
static void read_entries(const struct py_reader *py, u64 entries, u64 count, size_t words, u64 values,
                         py_item_vec *items)
{
	count = MIN(count, PY_MAX_DICT_ENTRIES);

	SCOPED(mem_release) u64 *table = mem_alloc(count * words, 8);
	SCOPED(mem_release) u64 *apart = mem_alloc(count, 8);

	remote_read_some(py->memory, entries, table, count * words * 8);
	if (values)
		remote_read_some(py->memory, values + (u64)py->table->values_data, apart, count * 8);
	for (size_t i = 0; i < count; i++) {
		struct py_item item = {table[(i + 1) * words - 2],
		                       values ? apart[i] : table[(i + 1) * words - 1]};

		if (item.key && item.value)
			vec_push(items, item);
	}
}

static void read_keys(const struct py_reader *py, u64 keys, u64 values, py_item_vec *items)
{
	const struct py_table *table = py->table;
	u64 entries = keys + (u64)table->keys_data;

	if (table->keys_used < 0) {
		read_entries(py, entries, field(py, keys, table->keys_size), 3, values, items);
	} else if (table->keys_kind < 0) {
		u64 size = field(py, keys, table->keys_size);

		read_entries(py,
		             entries + size * (size <= 0xff     ? 1
		                               : size <= 0xffff ? 2
		                                                : 4),
		             field(py, keys, table->keys_used), 3, values, items);
	} else {
		read_entries(py, entries + (1ULL << (field(py, keys, table->keys_log2_index_bytes) & 63)),
		             field(py, keys, table->keys_used),
		             (u8)field(py, keys, table->keys_kind) == KEYS_GENERAL ? 3 : 2, values, items);
	}
}

void py_dict_items(const struct py_reader *py, u64 dict, py_item_vec *items)
{
	const struct py_table *table = py->table;

	if (table->dict_mask >= 0)
		read_entries(py, field(py, dict, table->dict_keys), field(py, dict, table->dict_mask) + 1, 3,
		             0, items);
	else
		read_keys(py, field(py, dict, table->dict_keys), field(py, dict, table->dict_values), items);
}

/* Takes over the items. Keys are taken to be ASCII. */
static u64 find_item(const struct py_reader *py, py_item_vec *items, const char *key)
{
	const struct py_layout *layout = &py->table->walk;
	s32 data = layout->has.unicode_names ? layout->str_ascii_data : layout->bytes_data;
	u64 value = 0;

	for (size_t i = 0; i < items->len && !value; i++)
		if (remote_equals(py->memory, items->items[i].key + (u64)data, key))
			value = items->items[i].value;
	vec_free(items);
	return value;
}

u64 py_dict_find(const struct py_reader *py, u64 dict, const char *key)
{
	py_item_vec items = {0};

	py_dict_items(py, dict, &items);
	return find_item(py, &items, key);
}

/* From 3.11 an instance may have no dict, only values for the keys that its class shares. */
static u64 managed_values(const struct py_reader *py, u64 object, u64 type, u64 flags)
{
	const struct py_table *table = py->table;

	if (table->inline_values_flag >= 0) {
		u64 values = object + field(py, type, table->type_basic_size);

		return flags & (u64)table->inline_values_flag &&
		                       (u8)field(py, values, table->inline_values_valid)
		               ? values
		               : 0;
	}

	u64 word = field(py, object, -table->managed_values);

	if (table->managed_values != table->managed_dict)
		return word;
	return word & 1 ? word + 1 : 0;
}

u64 py_attribute(const struct py_reader *py, u64 object, const char *name)
{
	const struct py_table *table = py->table;
	u64 type = field(py, object, table->walk.object_type);
	u64 flags = field(py, type, table->type_flags);
	py_item_vec items = {0};

	if (table->managed_dict_flag < 0 || !(flags & (u64)table->managed_dict_flag))
		return py_dict_find(py, field(py, object, (s32)field(py, type, table->type_dict_offset)),
		                    name);

	u64 values = managed_values(py, object, type, flags);

	if (!values)
		return py_dict_find(py, field(py, object, -table->managed_dict), name);
	read_keys(py, field(py, type, table->type_cached_keys), values, &items);
	return find_item(py, &items, name);
}
