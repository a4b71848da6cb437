#include "python/values.h"

#include "base/text.h"
#include "python/dicts.h"
#include "python/value_text.h"
#include "python/variables.h"

#define MOST_GLOBALS 32

static char *printable(const char *text)
{
	return text_printable(text, strlen(text));
}

/* The variables of the main script, without what it has imported or defined. */
static void list_globals(const struct py_reader *py, u64 modules, const char *file, py_local_vec *locals)
{
	static const char *const definitions[] = {"module", "type", "classobj", "function",
	                                          "builtin_function_or_method"};
	u64 main = py_dict_find(py, modules, "__main__");
	SCOPED(mem_release) char *own_file = py_read_text(py, py_module_variable(py, main, "__file__"));
	py_item_vec items = {0};

	if (own_file && file && strcmp(own_file, file) == 0)
		py_dict_items(py, py_field(py, main, py->table->module_dict), PY_MAX_VARIABLES, &items);
	vec_for(item, &items) {
		SCOPED(mem_release) char *name = py_read_text(py, item->key);
		bool is_data = name && !text_starts_with(name, "__");

		for (size_t i = 0; i < COUNT(definitions); i++)
			is_data = is_data && !py_is_instance(py, item->value, definitions[i]);
		if (is_data && locals->len < MOST_GLOBALS)
			vec_push(locals, (struct py_local){item->key, item->value, false, 0});
	}
	vec_free(&items);
}

void stack_values_add(stack_values *stack, const struct py_reader *py, const struct py_code *code, u64 frame,
                      struct value_options options)
{
	struct frame_values added = {printable(code->file ? code->file : ""), code->first_line, {0}};
	py_local_vec locals = {0};

	if (code_is(code, "", "<module>"))
		list_globals(py, options.modules, code->file, &locals);
	else
		py_frame_locals(py, frame, &locals);
	vec_for(local, &locals) {
		SCOPED(mem_release) char *name = py_read_text(py, local->name);
		SCOPED(mem_release) char *text = value_text(py, local->value, options.longest_text);

		vec_push(&added.values, (struct py_value){printable(name ? name : "?"), printable(text),
		                                          local->is_argument});
	}
	vec_push(stack, added);
	vec_free(&locals);
}

void stack_values_cut(stack_values *stack, size_t count)
{
	for (; stack->len > count; stack->len--) {
		struct frame_values *frame = &vec_last(stack);

		vec_for(value, &frame->values) {
			free(value->name);
			free(value->text);
		}
		vec_free(&frame->values);
		free(frame->file);
	}
	if (!count)
		vec_free(stack);
}
