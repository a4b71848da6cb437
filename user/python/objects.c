#include "python/objects.h"

#include "base/cursor.h"
#include "base/text.h"
#include "bpf/contract.h"

#define KEYS_GENERAL 0
#define MAX_PROBES 256
#define MAX_INTERPRETERS 64
#define PERTURB_SHIFT 5
#define INDEX_EMPTY (-1)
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

/* A dict's table (Objects/dictobject.c). Entries are (hash, key, value), or (key, value). */
struct table {
	u64 entries;
	u64 count;
	size_t words;
	u64 buckets;
	u64 indices; /* From 3.6, each bucket holds an entry's index. Before, it is the entry. */
	size_t index_size;
};

static struct table table_of_keys(const struct py_reader *py, u64 keys)
{
	const struct py_table *offsets = py->table;
	struct table table = {.words = 3, .indices = keys + (u64)offsets->keys_data};

	if (offsets->keys_kind >= 0) {
		u64 bytes = 1ULL << (field(py, keys, offsets->keys_log2_index_bytes) & 31);

		table.index_size = bytes <= 0x80 ? 1 : bytes <= 0x10000 ? 2 : 4;
		table.buckets = bytes / table.index_size;
		table.words = (u8)field(py, keys, offsets->keys_kind) == KEYS_GENERAL ? 3 : 2;
	} else {
		table.buckets = field(py, keys, offsets->keys_size);
		if (offsets->keys_used >= 0)
			table.index_size = table.buckets <= 0xff ? 1 : table.buckets <= 0xffff ? 2 : 4;
	}
	table.entries = table.indices + table.buckets * table.index_size;
	table.count = table.index_size ? field(py, keys, offsets->keys_used) : table.buckets;
	return table;
}

static struct table table_of_dict(const struct py_reader *py, u64 dict)
{
	u64 keys = field(py, dict, py->table->dict_keys);

	if (py->table->dict_mask < 0)
		return table_of_keys(py, keys);

	u64 buckets = field(py, dict, py->table->dict_mask) + 1;

	return (struct table){.entries = keys, .count = buckets, .words = 3, .buckets = buckets};
}

/* In a split dict the values are in an array apart. */
static struct py_slot find_slot(const struct py_reader *py, struct table table, u64 values, const char *key)
{
	const struct py_layout *layout = &py->table->walk;
	s32 data = layout->has.unicode_names ? layout->str_ascii_data : layout->bytes_data;
	size_t count = MIN(table.count, PY_MAX_DICT_ENTRIES);
	SCOPED(mem_release) u64 *words = mem_alloc(count * table.words, 8);

	remote_read_some(py->memory, table.entries, words, count * table.words * 8);
	for (size_t i = 0, last = table.words - 1; i < count; i++, last += table.words) {
		if (!words[last - 1] || !remote_equals(py->memory, words[last - 1] + (u64)data, key))
			continue;

		u64 address =
		        values ? values + (u64)py->table->values_data + 8 * i : table.entries + 8 * last;

		return (struct py_slot){remote_word(py->memory, address), address, 0};
	}
	return (struct py_slot){0};
}

static struct py_slot find_in_dict(const struct py_reader *py, u64 dict, const char *key)
{
	const struct py_table *table = py->table;
	u64 values = table->dict_values >= 0 ? field(py, dict, table->dict_values) : 0;
	struct py_slot slot = find_slot(py, table_of_dict(py, dict), values, key);

	slot.guard = dict + (u64)(values ? table->dict_values : table->dict_keys);
	return slot;
}

u64 py_dict_find(const struct py_reader *py, u64 dict, const char *key)
{
	return find_in_dict(py, dict, key).value;
}

void py_dict_items(const struct py_reader *py, u64 dict, py_item_vec *items)
{
	struct table table = table_of_dict(py, dict);
	u64 values = py->table->dict_values >= 0 ? field(py, dict, py->table->dict_values) : 0;
	size_t count = MIN(table.count, PY_MAX_DICT_ENTRIES);
	SCOPED(mem_release) u64 *words = mem_alloc(count * table.words, 8);

	remote_read_some(py->memory, table.entries, words, count * table.words * 8);
	for (size_t i = 0, last = table.words - 1; i < count; i++, last += table.words) {
		u64 value = values ? field(py, values + 8 * i, py->table->values_data) : words[last];

		if (words[last - 1] && value)
			vec_push(items, (struct py_item){words[last - 1], value});
	}
}

u64 py_modules(const struct py_reader *py, u64 interpreters)
{
	u64 interp = remote_word(py->memory, interpreters);

	/* The main interpreter is the last. */
	for (int i = 0; i < MAX_INTERPRETERS; i++) {
		u64 next = field(py, interp, py->table->walk.interp_next);

		if (!next)
			break;
		interp = next;
	}
	return field(py, interp, py->table->interp_modules);
}

u64 py_type_dict(const struct py_reader *py, u64 type)
{
	/* tp_dict follows tp_base. */
	return field(py, type, py->table->walk.type_base + 8);
}

u64 py_module_variable(const struct py_reader *py, u64 module, const char *name)
{
	return module ? py_dict_find(py, field(py, module, py->table->module_dict), name) : 0;
}

/* The index of a bucket's entry; negative if it has none. */
static s64 entry_in(const struct py_reader *py, const struct table *table, u64 bucket)
{
	unsigned unused_bits = 64 - 8 * (unsigned)table->index_size;

	if (!table->index_size)
		return (s64)bucket;
	return (s64)(remote_word(py->memory, table->indices + bucket * table->index_size) << unused_bits) >>
	       unused_bits;
}

/* Such a key is its own hash, so this tries the buckets in the order in which CPython's lookup does. */
u64 py_dict_find_number(const struct py_reader *py, u64 dict, u64 key)
{
	struct table table = table_of_dict(py, dict);
	u64 perturb = table.index_size ? key >> PERTURB_SHIFT : key;
	u64 bucket = key;

	for (int i = 0; i < MAX_PROBES && table.words == 3; i++) {
		s64 index = entry_in(py, &table, bucket & (table.buckets - 1));
		u64 entry[3];

		if (index == INDEX_EMPTY ||
		    (index >= 0 && (!remote_read(py->memory, table.entries + (u64)index * sizeof(entry),
		                                 entry, sizeof(entry)) ||
		                    !entry[1])))
			break;
		if (index >= 0 && entry[0] == key && entry[2])
			return entry[2];
		bucket = 5 * bucket + perturb + 1;
		perturb >>= PERTURB_SHIFT;
	}
	return 0;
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

struct py_slot py_attribute(const struct py_reader *py, u64 object, const char *name)
{
	const struct py_table *table = py->table;
	u64 type = field(py, object, table->walk.object_type);
	u64 flags = field(py, type, table->type_flags);

	if (table->managed_dict_flag < 0 || !(flags & (u64)table->managed_dict_flag))
		return find_in_dict(py, field(py, object, (s32)field(py, type, table->type_dict_offset)),
		                    name);

	u64 values = managed_values(py, object, type, flags);

	if (!values)
		return find_in_dict(py, field(py, object, -table->managed_dict), name);

	struct py_slot slot =
	        find_slot(py, table_of_keys(py, field(py, type, table->type_cached_keys)), values, name);

	slot.guard = table->inline_values_flag >= 0 ? (values + (u64)table->inline_values_valid) & ~7ULL
	                                            : object - (u64)table->managed_values;
	return slot;
}
