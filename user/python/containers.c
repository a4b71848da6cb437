#include "python/containers.h"

#define MAX_CLOSURE 256
#define MAX_NAMES 4096
#define SET_BATCH 4096
#define MAX_SET_BUCKETS (1U << 21)
#define SET_DUMMY UINT64_MAX

u64 py_length(const struct py_reader *py, u64 sequence)
{
	return py_word(py, sequence, 0);
}

u64 py_tuple_item(const struct py_reader *py, u64 tuple, u64 index)
{
	return index < py_length(py, tuple) ? py_field(py, tuple + 8 * index, py->table->walk.tuple_items)
	                                    : 0;
}

static void append_array(const struct py_reader *py, u64 array, size_t count, address_vec *items)
{
	vec_reserve(items, items->len + count);
	items->len += remote_read_some(py->memory, array, items->items + items->len, 8 * count) / 8;
}

/* Each bucket is a key and its hash (Objects/setobject.c). 2.7 has them the other way round. */
static void append_set(const struct py_reader *py, u64 set, size_t limit, address_vec *items)
{
	u64 table = py_field(py, set, py->table->set_table);
	u64 buckets = MIN(py_field(py, set, py->table->set_mask) + 1, MAX_SET_BUCKETS);
	SCOPED(mem_release) u64 *words = mem_resize(NULL, SET_BATCH, 16);
	size_t key = py->table->major == 2;

	for (u64 at = 0; at < buckets && limit; at += SET_BATCH) {
		size_t count = remote_read_sparse(py->memory, table + 16 * at, words,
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

bool py_items_as(const struct py_reader *py, u64 object, const char *type, size_t limit, address_vec *items)
{
	const struct py_layout *layout = &py->table->walk;
	size_t count = MIN(py_length(py, object), limit);

	if (strcmp(type, "tuple") == 0)
		append_array(py, object + (u64)layout->tuple_items, count, items);
	else if (strcmp(type, "list") == 0)
		append_array(py, py_field(py, object, layout->list_items), count, items);
	else if (strcmp(type, "set") == 0 || strcmp(type, "frozenset") == 0)
		append_set(py, object, limit, items);
	else
		return false;
	return true;
}

bool py_items(const struct py_reader *py, u64 object, size_t limit, address_vec *items)
{
	char type[sizeof("frozenset") + 1] = {0};

	remote_read_some(py->memory, py_field(py, py_type(py, object), py->table->type_name), type,
	                 sizeof(type) - 1);
	return py_items_as(py, object, type, limit, items);
}

/* Where one tuple names all of a code object's variables, the free ones come last. */
int py_closure_index(const struct py_reader *py, u64 function, const char *name)
{
	const struct py_table *table = py->table;
	u64 code = py_field(py, function, table->walk.function_code);
	u64 cells = py_length(py, py_field(py, function, table->function_closure));
	s32 field = table->code_free_names >= 0 ? table->code_free_names : table->code_local_names;
	address_vec names = {0};
	int found = -1;

	py_items(py, py_field(py, code, field), MAX_NAMES, &names);
	for (size_t i = 0; cells <= MIN(names.len, MAX_CLOSURE) && i < cells && found < 0; i++)
		if (py_text_is(py, names.items[names.len - cells + i], name))
			found = (int)i;
	vec_free(&names);
	return found;
}

u64 py_closure_value(const struct py_reader *py, u64 function, const char *name)
{
	int index = py_closure_index(py, function, name);
	u64 closure = py_field(py, function, py->table->function_closure);

	return index < 0 ? 0 : py_word(py, py_tuple_item(py, closure, (u64)index), 0);
}
