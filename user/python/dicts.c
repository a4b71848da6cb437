#include "python/dicts.h"

#include <stdio.h>

#define KEYS_GENERAL 0
#define FIRST_ENTRIES 512 /* To read at once. */
#define MAX_PROBES 256
#define MAX_INTERPRETERS 64
#define PERTURB_SHIFT 5
#define INDEX_EMPTY (-1)
#define MOST_PASSED_OVER (1U << 22)
#define MAX_BASES 6
#define MAX_MEMBERS 128
#define MEMBER_IS_OBJECT 16 /* Py_T_OBJECT_EX */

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
		u64 bytes = 1ULL << (py_field(py, keys, offsets->keys_log2_index_bytes) & 31);

		table.index_size = bytes <= 0x80 ? 1 : bytes <= 0x10000 ? 2 : 4;
		table.buckets = bytes / table.index_size;
		table.words = (u8)py_field(py, keys, offsets->keys_kind) == KEYS_GENERAL ? 3 : 2;
	} else {
		table.buckets = py_field(py, keys, offsets->keys_size);
		if (offsets->keys_used >= 0)
			table.index_size = table.buckets <= 0xff ? 1 : table.buckets <= 0xffff ? 2 : 4;
	}
	table.entries = table.indices + table.buckets * table.index_size;
	table.count = table.index_size ? py_field(py, keys, offsets->keys_used) : table.buckets;
	return table;
}

static struct table table_of_dict(const struct py_reader *py, u64 dict)
{
	u64 keys = py_field(py, dict, py->table->dict_keys);

	if (py->table->dict_mask < 0)
		return table_of_keys(py, keys);

	u64 buckets = py_field(py, dict, py->table->dict_mask) + 1;

	return (struct table){.entries = keys, .count = buckets, .words = 3, .buckets = buckets};
}

/*
 * Returns how many entries could be read, and the caller frees `words`. Time and memory go only to those: the
 * reader's limit on work would not see what a forged count costs.
 */
static size_t read_entries(const struct py_reader *py, const struct table *table, u64 **words)
{
	size_t count = MIN(table->count, PY_MAX_DICT_ENTRIES);
	size_t size = 8 * table->words;
	size_t done = 0;

	for (size_t wanted = 0; done == wanted && done < count;) {
		wanted = MIN(MAX(2 * wanted, FIRST_ENTRIES), count);
		*words = mem_resize(*words, wanted, size);
		done += remote_read_some(py->memory, table->entries + done * size,
		                         *words + done * table->words, (wanted - done) * size) /
		        size;
	}
	return done;
}

/* In a split dict the values are in an array apart. */
static struct py_slot find_slot(const struct py_reader *py, struct table table, u64 values, const char *key)
{
	SCOPED(mem_release) u64 *words = NULL;
	size_t count = read_entries(py, &table, &words);

	for (size_t i = 0, last = table.words - 1; i < count; i++, last += table.words) {
		if (!py_text_is(py, words[last - 1], key))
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
	u64 values = table->dict_values >= 0 ? py_field(py, dict, table->dict_values) : 0;
	struct py_slot slot = find_slot(py, table_of_dict(py, dict), values, key);

	slot.guard = dict + (u64)(values ? table->dict_values : table->dict_keys);
	return slot;
}

u64 py_dict_find(const struct py_reader *py, u64 dict, const char *key)
{
	return find_in_dict(py, dict, key).value;
}

u64 py_dict_find_text(const struct py_reader *py, u64 dict, u64 key)
{
	struct table table = table_of_dict(py, dict);
	SCOPED(mem_release) u64 *words = NULL;
	size_t count = py_field(py, dict, py->table->dict_values) ? 0 : read_entries(py, &table, &words);

	for (size_t i = 0, last = table.words - 1; key && i < count; i++, last += table.words)
		if (words[last - 1] == key)
			return words[last];

	SCOPED(mem_release) char *text = py_read_text(py, key);

	return text ? py_dict_find(py, dict, text) : 0;
}

static void list_items(const struct py_reader *py, struct table table, u64 values, size_t limit,
                       py_item_vec *items)
{
	SCOPED(mem_release) u64 *words = mem_resize(NULL, FIRST_ENTRIES, 8 * table.words);
	size_t size = 8 * table.words;

	for (u64 first = 0, count = 1; limit && count && first < MIN(table.count, MOST_PASSED_OVER);
	     first += count) {
		count = remote_read_some(py->memory, table.entries + first * size, words,
		                         MIN(table.count - first, FIRST_ENTRIES) * size) /
		        size;
		for (size_t i = 0, last = table.words - 1; limit && i < count; i++, last += table.words) {
			u64 value = values ? py_field(py, values + 8 * (first + i), py->table->values_data)
			                   : words[last];

			if (!words[last - 1] || !value)
				continue;
			vec_push(items, (struct py_item){words[last - 1], value});
			limit--;
		}
	}
}

void py_dict_items(const struct py_reader *py, u64 dict, size_t limit, py_item_vec *items)
{
	list_items(py, table_of_dict(py, dict), py_field(py, dict, py->table->dict_values), limit, items);
}

u64 py_main_interpreter(const struct py_reader *py, u64 interpreters)
{
	u64 interp = remote_word(py->memory, interpreters);

	/* The main interpreter is the last. */
	for (int i = 0; i < MAX_INTERPRETERS; i++) {
		u64 next = py_field(py, interp, py->table->walk.interp_next);

		if (!next)
			break;
		interp = next;
	}
	return interp;
}

u64 py_modules(const struct py_reader *py, u64 interpreters)
{
	return py_field(py, py_main_interpreter(py, interpreters), py->table->interp_modules);
}

u64 py_type_dict(const struct py_reader *py, u64 type)
{
	/* tp_dict follows tp_base. */
	return py_field(py, type, py->table->walk.type_base + 8);
}

u64 py_module_variable(const struct py_reader *py, u64 module, const char *name)
{
	return module ? py_dict_find(py, py_field(py, module, py->table->module_dict), name) : 0;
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
		u64 values = object + py_field(py, type, table->type_basic_size);

		return flags & (u64)table->inline_values_flag &&
		                       (u8)py_field(py, values, table->inline_values_valid)
		               ? values
		               : 0;
	}

	u64 word = py_field(py, object, -table->managed_values);

	if (table->managed_values != table->managed_dict)
		return word;
	return word & 1 ? word + 1 : 0;
}

/* Where an instance keeps its attributes: in a dict, or as values for its class's keys. Both may be 0. */
struct storage {
	u64 dict;
	u64 values;
};

static struct storage storage_of(const struct py_reader *py, u64 object, u64 type)
{
	const struct py_table *table = py->table;
	u64 flags = py_type_flags(py, type);
	s32 offset = (s32)py_field(py, type, table->type_dict_offset);

	/* A negative offset counts from the end of an int's digits or a tuple's items (_PyObject_GetDictPtr).
	 */
	if (table->managed_dict_flag < 0 || !(flags & (u64)table->managed_dict_flag)) {
		s64 length = offset < 0 ? llabs((s32)py_word(py, object, 0)) : 0;
		u64 size = py_field(py, type, table->type_basic_size) +
		           (u64)length * py_field(py, type, table->type_basic_size + 8);

		return (struct storage){
		        .dict = offset ? py_field(py, object + (offset < 0 ? (size + 7) & ~7ULL : 0), offset)
		                       : 0};
	}

	u64 values = managed_values(py, object, type, flags);

	return (struct storage){values ? 0 : py_field(py, object, -table->managed_dict), values};
}

/* Two thirds of the buckets can be used. An array of values has room for them all, and a few bytes more. */
static struct py_entries entries_of(const struct py_reader *py, struct table table, u64 values)
{
	u64 usable = 2 * table.buckets / 3;
	u64 own = table.entries - table.indices + (u64)py->table->keys_data + 8 * table.words * usable;
	u64 spare = py->table->keys_kind >= 0 ? py_field(py, table.indices - (u64)py->table->keys_data,
	                                                 py->table->keys_used - 8)
	                                      : usable - table.count;

	return (struct py_entries){table.entries, table.count, table.words,
	                           values ? values + (u64)py->table->values_data : 0,
	                           values ? 8 * (table.count + spare + (py->table->keys_kind >= 0))
	                           : table.buckets > 1 ? own
	                                               : 0};
}

struct py_entries py_dict_entries(const struct py_reader *py, u64 dict)
{
	return entries_of(py, table_of_dict(py, dict), py_field(py, dict, py->table->dict_values));
}

u64 py_instance_dict(const struct py_reader *py, u64 object, u64 type, struct py_entries *entries)
{
	struct storage storage = storage_of(py, object, type);

	*entries = (struct py_entries){0};
	if (storage.values)
		*entries = entries_of(py, table_of_keys(py, py_field(py, type, py->table->type_cached_keys)),
		                      storage.values);
	return storage.dict;
}

void py_members(const struct py_reader *py, u64 type, py_member_vec *members)
{
	for (int i = 0; i < MAX_BASES && py_type_flags(py, type) & HEAP_TYPE; i++) {
		struct py_member member;

		for (u64 at = py_field(py, type, py->table->type_members);
		     members->len < MAX_MEMBERS && remote_read(py->memory, at, &member, sizeof(member)) &&
		     member.name && (u32)member.kind == MEMBER_IS_OBJECT;
		     at += sizeof(member))
			vec_push(members, member);
		type = py_field(py, type, py->table->walk.type_base);
	}
}

static struct py_slot find_member(const struct py_reader *py, u64 object, u64 type, const char *name)
{
	struct py_slot slot = {0};
	py_member_vec members = {0};

	py_members(py, type, &members);
	vec_for(member, &members)
		if (!slot.address && remote_equals(py->memory, member->name, name))
			slot = (struct py_slot){remote_word(py->memory, object + member->offset),
			                        object + member->offset, 0};
	vec_free(&members);
	return slot;
}

struct py_slot py_attribute(const struct py_reader *py, u64 object, const char *name)
{
	const struct py_table *table = py->table;
	u64 type = py_type(py, object);
	struct storage storage = storage_of(py, object, type);
	struct py_slot slot = find_member(py, object, type, name);

	if (slot.address || !storage.values)
		return slot.address || !storage.dict ? slot : find_in_dict(py, storage.dict, name);
	slot = find_slot(py, table_of_keys(py, py_field(py, type, table->type_cached_keys)), storage.values,
	                 name);
	slot.guard = table->inline_values_flag >= 0
	                     ? (storage.values + (u64)table->inline_values_valid) & ~7ULL
	                     : object - (u64)table->managed_values;
	return slot;
}

void py_attributes(const struct py_reader *py, u64 object, size_t limit, py_attribute_vec *attributes)
{
	u64 type = py_type(py, object);
	struct storage storage = storage_of(py, object, type);
	py_member_vec members = {0};
	py_item_vec items = {0};

	py_members(py, type, &members);
	vec_for(member, &members) {
		struct py_named named = {.value = remote_word(py->memory, object + member->offset)};

		remote_read_some(py->memory, member->name, named.name, sizeof(named.name) - 1);
		if (named.value && attributes->len < limit)
			vec_push(attributes, named);
	}
	if (storage.values)
		list_items(py, table_of_keys(py, py_field(py, type, py->table->type_cached_keys)),
		           storage.values, limit - attributes->len, &items);
	else if (storage.dict)
		py_dict_items(py, storage.dict, limit - attributes->len, &items);
	vec_for(item, &items) {
		SCOPED(mem_release) char *name = py_read_text(py, item->key);

		vec_push(attributes, (struct py_named){.value = item->value});
		snprintf(vec_last(attributes).name, sizeof(attributes->items->name), "%s", name ? name : "?");
	}
	vec_free(&members);
	vec_free(&items);
}

u64 py_class_attribute(const struct py_reader *py, u64 type, const char *name)
{
	u64 found = 0;

	for (int i = 0; !found && i < MAX_BASES && py_type_flags(py, type) & HEAP_TYPE; i++) {
		found = py_dict_find(py, py_type_dict(py, type), name);
		type = py_field(py, type, py->table->walk.type_base);
	}
	return found;
}
