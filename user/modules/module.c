#include "modules/module.h"

#include "base/text.h"
#include "binary/eh_frame_hdr.h"
#include "naming/method_tables.h"
#include "process/gdb_jit.h"

/* A file with more bytes of CFI and symbols than this is read in parts. */
#define MAX_WHOLE (1U << 20)
#define TYPICAL_FDE 48
#define MAX_SEARCHES 40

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
	        .array = table_array_empty(0, false),
	        .names = SYMBOL_SOURCE_CLOSED,
	};
	return module;
}

void module_probe(void *subject)
{
	struct module *module = subject;

	python_file_detect(&module->python, &module->image, module->options.forced_version);
	/* The walkers get past CPython's own JIT code without help. */
	module->jit_descriptor = module->python.interpreter ? 0 : gdb_jit_descriptor(&module->image);
}

bool module_is_greenlet(const struct module *module)
{
	const char *name = text_basename(module->path);

	return text_starts_with(name + (*name == '_'), "greenlet.");
}

/* An interpreter stays whole: its landmarks are found by name, and by the order of its FDEs. */
static struct code_parts choose_layout(const struct module *module)
{
	const struct image *image = &module->image;
	struct eh_frame_hdr header = eh_frame_hdr_open(image);
	u64 base = image_code_start(image);
	u64 code = MIN(image_code_end(image) - base, MIN(image->size, UINT32_MAX));
	u64 cost = eh_frame_hdr_count(&header) * TYPICAL_FDE + symtab_size(image, SHT_DYNSYM) +
	           symtab_size(image, SHT_SYMTAB) + symtab_size(&module->names.debug, SHT_SYMTAB);
	bool is_whole = module->python.interpreter || !eh_frame_hdr_count(&header) || cost <= MAX_WHOLE;

	return (struct code_parts){base, is_whole ? 1 : (u32)(code / UNWIND_PART_SIZE + 1)};
}

struct module_part *module_part_new(struct module *module, u32 index)
{
	struct module_part *part = module->parts.items[index] = NEW(struct module_part);

	*part = (struct module_part){.module = module, .index = index};
	module->parts_out++;
	return part;
}

void module_part_build(void *subject)
{
	struct module_part *part = subject;
	const struct module *module = part->module;
	bool is_whole = module->layout.count == 1;
	struct address_range range = is_whole ? ALL_ADDRESSES : code_part_range(module->layout, part->index);

	if (is_whole)
		unwind_table_build(&part->table, &module->image);
	else
		unwind_table_build_part(&part->table, &module->image, range);
	if (module->names.image)
		symbols_load(&part->symbols, &module->names, &part->table, range);
}

bool module_part_finish(struct module *module, struct module_part *part)
{
	bool has_moved = table_array_add(&module->array, part->index, &part->table);

	free(part->table.cells);
	part->table.cells = table_array_part(&module->array, part->index);
	part->is_ready = true;
	module->parts_out--;
	module->part_bytes += sizeof(*part) + symbols_bytes(&part->symbols) +
	                      part->table.functions.cap * vec_item_size(&part->table.functions);
	for (u32 i = 0; has_moved && i < module->parts.len; i++)
		if (module->parts.items[i] && module->parts.items[i]->is_ready)
			module->parts.items[i]->table.cells = table_array_part(&module->array, i);
	return has_moved;
}

const struct module_part *module_part_at(const struct module *module, u64 address)
{
	const struct module_part *part = module->state == MODULE_LOADED && module->parts.len
	                                         ? module->parts.items[code_part_of(module->layout, address)]
	                                         : NULL;

	return part && part->is_ready ? part : NULL;
}

static void complete_builtins(struct module *module, const struct module_part *part)
{
	if (!module->builtins.names.len)
		return;
	/* The part of a function that the compiler has moved away as seldom run has an FDE of its own. */
	vec_for(function, &part->table.functions)
		if (function->next_in_file)
			builtins_add_piece(&module->builtins, part->table.base + function->start,
			                   part->table.base + function->next_in_file);
}

static void load_whole(struct module *module)
{
	struct module_part *part = module_part_new(module, 0);

	module_part_build(part);
	module_part_finish(module, part);
	complete_builtins(module, part);
	symbol_source_close(&module->names);
	if (module->python.interpreter)
		landmarks_find(&module->landmarks, module->python.interpreter, &module->image, &part->table,
		               &part->symbols);
}

static void load_generated(struct module *module)
{
	const struct generated_code *code = &module->generated;
	SCOPED(remote_close) struct remote memory = REMOTE(code->pid);

	module->layout = (struct code_parts){code->range.start, 1};
	module->array = table_array_empty(1, module->options.for_bpf);
	vec_cover(&module->parts, 0);

	struct module_part *part = module_part_new(module, 0);

	gdb_jit_read(&memory, code->descriptors, code->descriptor_count, code->range, &part->symbols,
	             &part->table);
	module_part_finish(module, part);
	fd_release(&module->root);
}

void module_load(void *subject)
{
	struct module *module = subject;

	if (module->is_kernel) {
		symbols_load_kernel(&module->symbols);
		return;
	}
	if (module->generated.range.end) {
		load_generated(module);
		return;
	}
	if (!module->options.python_only || module->python.interpreter || module_is_greenlet(module))
		symbol_source_open(&module->names, &module->image, module->root, module->path);
	if (!module->options.python_only &&
	    (module->python.interpreter || method_tables_expected(&module->image))) {
		method_tables_read(&module->builtins, &module->image);
		module->searches_left = module->python.interpreter ? 0 : MAX_SEARCHES;
	}
	module->layout = choose_layout(module);
	module->array = table_array_empty(module->layout.count, module->options.for_bpf);
	vec_cover(&module->parts, module->layout.count - 1);
	vec_trim(&module->parts);
	if (module->layout.count == 1)
		load_whole(module);
	else if (module->names.image)
		symbol_source_index(&module->names, module->layout);
	if (module->options.native_lines)
		module->lines = source_lines_open(&module->image, module->root, module->path);
	fd_release(&module->root);
}

static void free_part(struct module_part *part)
{
	if (!part)
		return;
	if (part->is_ready)
		part->table.cells = NULL;
	unwind_table_free(&part->table);
	symbols_free(&part->symbols);
	free(part);
}

void module_free(void *subject)
{
	struct module *module = subject;

	if (!module)
		return;
	vec_for(part, &module->parts)
		free_part(*part);
	vec_free(&module->parts);
	table_array_free(&module->array);
	symbol_source_close(&module->names);
	fd_release(&module->root);
	image_close(&module->image);
	python_file_free(&module->python);
	symbols_free(&module->symbols);
	source_lines_free(module->lines);
	vec_free(&module->landmarks);
	builtins_free(&module->builtins);
	free(module->path);
	free(module);
}

size_t module_bytes(const struct module *module)
{
	if (module->state != MODULE_LOADED)
		return 0;
	return table_array_bytes(&module->array) + module->parts.cap * vec_item_size(&module->parts) +
	       module->part_bytes + symbol_source_bytes(&module->names) + symbols_bytes(&module->symbols) +
	       builtins_bytes(&module->builtins);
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
	MOVE(parts);
	MOVE(part_bytes);
	MOVE(array);
	MOVE(names);
	MOVE(symbols);
	MOVE(lines);
	MOVE(landmarks);
	MOVE(builtins);
	return husk;
}
