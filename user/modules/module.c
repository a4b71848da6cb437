#include "modules/module.h"

#include "base/text.h"

struct module *module_new(u32 id, const char *path, const struct module_options *options)
{
	static const char deleted[] = " (deleted)";
	struct module *module = NEW(struct module);

	*module = (struct module){
	        .path = mem_copy(path, strlen(path) - (text_ends_with(path, deleted) ? strlen(deleted) : 0)),
	        .id = id,
	        .state = MODULE_PROBED,
	        .options = *options,
	        .root = -1,
	        .image = IMAGE_CLOSED,
	        .upload.map = -1,
	};
	return module;
}

void module_probe(void *subject)
{
	struct module *module = subject;

	python_file_detect(&module->python, &module->image, module->options.forced_version);
}

void module_load(void *subject)
{
	struct module *module = subject;

	if (module->is_kernel) {
		symbols_load_kernel(&module->symbols);
		return;
	}
	unwind_table_build(&module->table, &module->image);
	symbols_load(&module->symbols, &module->image, &module->table, module->root, module->path);
	if (module->python.interpreter)
		landmarks_find(&module->landmarks, module->python.interpreter, &module->image, &module->table,
		               &module->symbols);
	if (module->options.native_lines)
		module->lines = source_lines_open(&module->image, module->root, module->path);
	fd_release(&module->root);
	module->upload = table_upload(module->options.tables, module->id, &module->table);
}

void module_free(void *subject)
{
	struct module *module = subject;

	if (!module)
		return;
	table_withdraw(module->options.tables, module->id, &module->upload, &module->table);
	fd_release(&module->root);
	image_close(&module->image);
	python_file_free(&module->python);
	symbols_free(&module->symbols);
	source_lines_free(module->lines);
	vec_free(&module->landmarks);
	free(module->path);
	free(module);
}

size_t module_bytes(const struct module *module)
{
	if (module->state != MODULE_LOADED)
		return 0;
	return module->table.cell_count * sizeof(*module->table.cells) +
	       module->table.functions.cap * vec_item_size(&module->table.functions) +
	       symbols_bytes(&module->symbols);
}

#define MOVE(field)                                                                                          \
	({                                                                                                   \
		__typeof__(module->field) empty = husk->field;                                               \
		husk->field = module->field;                                                                 \
		module->field = empty;                                                                       \
	})

struct module *module_unload(struct module *module, u32 id)
{
	struct module *husk = module_new(id, "", &module->options);

	MOVE(id);
	MOVE(state);
	MOVE(table);
	MOVE(upload);
	MOVE(symbols);
	MOVE(lines);
	MOVE(landmarks);
	return husk;
}
