#include "python/linecache.h"

#include "base/source_file.h"
#include "base/text.h"
#include "python/containers.h"
#include "python/dicts.h"

#define MAX_LINES 100000

/* An entry is a tuple of these. */
enum {
	ENTRY_TIME = 1,
	ENTRY_LINES = 2,
	ENTRY_ITEMS = 4,
};

/* From 3.13 the REPL's entries are in a dict of their own, under tuples that start with the name. */
static u64 find_interactive(const struct py_reader *py, u64 module, const char *file)
{
	py_item_vec items = {0};
	u64 entry = 0;

	py_dict_items(py, py_module_variable(py, module, "_interactive_cache"), PY_MAX_DICT_ENTRIES, &items);
	for (size_t i = 0; i < items.len && !entry; i++) {
		SCOPED(mem_release) char *name = py_read_text(py, py_tuple_item(py, items.items[i].key, 0));

		entry = name && strcmp(name, file) == 0 ? items.items[i].value : 0;
	}
	vec_free(&items);
	return entry;
}

static char *join_lines(const struct py_reader *py, u64 list)
{
	u64 items = py_field(py, list, py->table->walk.list_items);
	u64 count = py_length(py, list);
	VEC(char) text = {0};

	for (u64 i = 0; i < count; i++) {
		SCOPED(mem_release) char *line = py_read_text(py, remote_word(py->memory, items + 8 * i));

		if (!line || count > MAX_LINES || text.len > SOURCE_MAX_BYTES) {
			vec_free(&text);
			return NULL;
		}
		vec_append(&text, line, strcspn(line, "\r\n"));
		vec_push(&text, '\n');
	}
	vec_push(&text, '\0');
	return text.items;
}

char *linecache_text(const struct py_reader *py, u64 modules, const char *file)
{
	u64 module = py_dict_find(py, modules, "linecache");
	u64 entry = py_dict_find(py, py_module_variable(py, module, "cache"), file);

	entry = entry ? entry : find_interactive(py, module, file);
	/* An entry with a time is a copy of a file, which may have been made long after the import. */
	if (!py_is(py, entry, "tuple") || py_length(py, entry) != ENTRY_ITEMS ||
	    !py_is(py, py_tuple_item(py, entry, ENTRY_TIME), "NoneType") ||
	    !py_is(py, py_tuple_item(py, entry, ENTRY_LINES), "list"))
		return NULL;
	return join_lines(py, py_tuple_item(py, entry, ENTRY_LINES));
}

u32 linecache_cell_number(const struct py_reader *py, u64 modules, const char *file)
{
	u64 class = py_module_variable(py, py_dict_find(py, modules, "IPython.core.interactiveshell"),
	                               "InteractiveShell");
	u64 members = py_type_dict(py, class);
	u64 compiler = py_attribute(py, py_dict_find(py, members, "_instance"), "compile").value;
	u64 number = py_dict_find(py, py_attribute(py, compiler, "_filename_map").value, file);

	return py_is(py, number, "int") ? py_small_int(py, number) : 0;
}
