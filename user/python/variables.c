#include "python/variables.h"

/* Include/internal/pycore_code.h. */
#define CO_FAST_CELL_OR_FREE 0xc0

static size_t count_arguments(const struct py_reader *py, u64 code)
{
	u64 flags = py_field(py, code, py->table->code_flags);

	return (size_t)(u32)py_field(py, code, py->table->code_arguments) +
	       (u32)py_field(py, code, py->table->code_keyword_arguments) + !!(flags & CO_VARARGS) +
	       !!(flags & CO_VARKEYWORDS);
}

static int arguments_first(const void *a, const void *b)
{
	return COMPARE(((const struct py_local *)b)->is_argument, ((const struct py_local *)a)->is_argument);
}

void py_frame_locals(const struct py_reader *py, u64 frame, py_local_vec *locals)
{
	const struct py_table *table = py->table;
	u64 mask = ~(u64)table->walk.reference_tag;
	u64 code = py_field(py, frame, table->walk.frame_code) & mask;
	u64 kinds = py_field(py, code, table->code_local_kinds);
	size_t arguments = count_arguments(py, code);
	address_vec names = {0};

	py_items(py, py_field(py, code, table->code_local_names), PY_MAX_VARIABLES, &names);

	size_t plain = names.len;

	py_items(py, py_field(py, code, table->code_cell_names), PY_MAX_VARIABLES - names.len, &names);
	py_items(py, py_field(py, code, table->code_free_names), PY_MAX_VARIABLES - names.len, &names);
	locals->len = 0;
	for (size_t i = 0; i < names.len; i++) {
		u64 address = frame + (u64)table->walk.frame_locals + 8 * i;
		struct py_local local = {names.items[i], remote_word(py->memory, address) & mask, false,
		                         address};
		bool in_cell = kinds ? remote_word(py->memory, kinds + (u64)table->walk.bytes_data + i) &
		                               CO_FAST_CELL_OR_FREE
		                     : i >= plain;

		/* Without kinds, an argument that a closure uses is named again among the cells. */
		for (size_t argument = 0; argument < MIN(arguments, plain); argument++)
			local.is_argument |= names.items[argument] == local.name;
		if (in_cell && py_is(py, local.value, "cell"))
			local.value = py_word(py, local.value, 0);
		/* 2.7 leaves a stale copy in the argument's own place. */
		for (size_t cell = plain; i < plain && cell < names.len; cell++)
			local.value = names.items[cell] == local.name ? 0 : local.value;
		if (local.value)
			vec_push(locals, local);
	}
	vec_sort(locals, arguments_first);
	vec_free(&names);
}

struct py_local py_frame_variable(const struct py_reader *py, u64 frame, const char *name)
{
	py_local_vec locals = {0};
	struct py_local found = {0};

	py_frame_locals(py, frame, &locals);
	vec_for(local, &locals)
		if (!found.value && py_text_is(py, local->name, name))
			found = *local;
	vec_free(&locals);
	return found;
}

u64 py_frame_local(const struct py_reader *py, u64 frame, const char *name)
{
	return py_frame_variable(py, frame, name).value;
}
