#include "python/containers.h"

#define MAX_CLOSURE 256
#define MAX_NAMES 4096
#define SET_BATCH 4096
#define MAX_SET_BUCKETS (1U << 21)
#define SET_DUMMY UINT64_MAX

u64 py_word(const struct py_reader *py, u64 object, int n)
{
	return object ? remote_word(py->memory, object + (u64)(py->table->walk.object_size + 8 * n)) : 0;
}

bool py_is(const struct py_reader *py, u64 object, const char *type_name)
{
	const struct py_layout *layout = &py->table->walk;
	u64 type = object ? remote_word(py->memory, object + (u64)layout->object_type) : 0;

	return type &&
	       remote_equals(py->memory, remote_word(py->memory, type + (u64)layout->type_name), type_name);
}

static void append_array(const struct py_reader *py, u64 array, size_t count, address_vec *items)
{
	vec_reserve(items, items->len + count);
	items->len += remote_read_some(py->memory, array, items->items + items->len, 8 * count) / 8;
}

/* Each bucket is a key and its hash (Objects/setobject.c). 2.7 has them the other way round. */
static void append_set(const struct py_reader *py, u64 set, size_t limit, address_vec *items)
{
	u64 table = remote_word(py->memory, set + (u64)py->table->set_table);
	u64 buckets = MIN(remote_word(py->memory, set + (u64)py->table->set_mask) + 1, MAX_SET_BUCKETS);
	SCOPED(mem_release) u64 *words = mem_resize(NULL, SET_BATCH, 16);
	size_t key = py->table->major == 2;

	for (u64 at = 0; at < buckets && limit; at += SET_BATCH) {
		size_t count = remote_read_some(py->memory, table + 16 * at, words,
		                                16 * MIN(buckets - at, SET_BATCH)) /
		               16;

		for (size_t i = 0; i < count && limit; i++) {
			if (!words[2 * i + key] || words[2 * i + !key] == SET_DUMMY)
				continue;
			vec_push(items, words[2 * i + key]);
			limit--;
		}
	}
}

bool py_items(const struct py_reader *py, u64 object, size_t limit, address_vec *items)
{
	const struct py_layout *layout = &py->table->walk;
	size_t count = MIN(py_word(py, object, 0), limit);

	if (py_is(py, object, "tuple"))
		append_array(py, object + (u64)layout->tuple_items, count, items);
	else if (py_is(py, object, "list"))
		append_array(py, remote_word(py->memory, object + (u64)layout->list_items), count, items);
	else if (py_is(py, object, "set") || py_is(py, object, "frozenset"))
		append_set(py, object, limit, items);
	else
		return false;
	return true;
}

/* Where one tuple names all of a code object's variables, the free ones come last. */
int py_closure_index(const struct py_reader *py, u64 function, const char *name)
{
	const struct py_table *table = py->table;
	u64 code = remote_word(py->memory, function + (u64)table->walk.function_code);
	u64 cells = py_word(py, remote_word(py->memory, function + (u64)table->function_closure), 0);
	s32 field = table->code_free_names >= 0 ? table->code_free_names : table->code_local_names;
	address_vec names = {0};
	int found = -1;

	py_items(py, remote_word(py->memory, code + (u64)field), MAX_NAMES, &names);
	for (size_t i = 0; cells <= MIN(names.len, MAX_CLOSURE) && i < cells && found < 0; i++)
		if (remote_equals(py->memory,
		                  names.items[names.len - cells + i] + (u64)table->walk.str_ascii_data, name))
			found = (int)i;
	vec_free(&names);
	return found;
}

u64 py_closure_value(const struct py_reader *py, u64 function, const char *name)
{
	int index = py_closure_index(py, function, name);
	u64 closure = remote_word(py->memory, function + (u64)py->table->function_closure);

	return index < 0 ? 0
	                 : py_word(py,
	                           remote_word(py->memory,
	                                       closure + (u64)(py->table->walk.tuple_items + 8 * index)),
	                           0);
}
