#include "python/wrappers.h"

#include "base/text.h"
#include "python/variables.h"

bool wrapper_is_possible(const struct py_table *table, const struct py_code *code)
{
	static const char *const usual[] = {"*wrap*", "*inner*", "*decor*", "__call__", NULL};

	return table->wordcode &&
	       (strstr(code->name, "<locals>.") || text_ends_with(code->name, ".__call__") ||
	        (!table->walk.has.qualified_names && text_matches_any(code->name, usual)));
}

bool wrapper_passes_on(const struct py_reader *py, const struct py_code *code, s32 offset)
{
	const struct py_layout *layout = &py->table->walk;
	u64 bytecode = layout->has.inline_bytecode ? code->address + (u64)layout->code_bytecode
	                                           : py_field(py, code->address, layout->code_instructions) +
	                                                     (u64)layout->bytes_data;
	u8 opcode;

	return offset >= 0 && py_type(py, code->address) == code->code_type &&
	       (u32)py_field(py, code->address, layout->code_first_line) == code->first_line &&
	       py_field(py, code->address, py->table->code_flags) & CO_VARARGS &&
	       remote_read(py->memory, bytecode + (u64)offset, &opcode, 1) &&
	       ((const u8 *)py->table->opcodes)[opcode] >> 4 == PY_OP_SPREADS;
}
