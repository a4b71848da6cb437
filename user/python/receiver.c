#include "python/receiver.h"

#include "base/text.h"
#include "python/containers.h"
#include "python/dicts.h"

#define MAX_BYTECODE (1U << 20)
#define MAX_ITEMS 4096
#define MAX_CODES 256
#define MAX_BASES 64
/* Before 3.6, the opcodes from this one on have an argument. */
#define HAVE_ARGUMENT 90
#define KIND_CELL 0x40 /* CO_FAST_CELL */
#define KIND_FREE 0x80
#define NOWHERE (-1)

/* A variable's numbers in one code object's instructions. */
struct place {
	s64 local;
	s64 cell;
	bool is_free; /* It belongs to an enclosing function. */
};

static u64 length_of(const struct py_reader *py, u64 tuple)
{
	return MIN(py_length(py, tuple), MAX_ITEMS);
}

static bool is_text(const struct py_reader *py, u64 object, const char *text)
{
	SCOPED(mem_release) char *found = py_read_text(py, object);

	return found && strcmp(found, text) == 0;
}

static s64 last_index_of(const struct py_reader *py, u64 tuple, const char *name)
{
	s64 index = (s64)length_of(py, tuple) - 1;

	while (index >= 0 && !py_text_is(py, py_tuple_item(py, tuple, (u64)index), name))
		index--;
	return index;
}

static struct place place_of(const struct py_reader *py, u64 code, const char *name)
{
	const struct py_table *table = py->table;
	s64 local = last_index_of(py, py_field(py, code, table->code_local_names), name);

	if (table->walk.has.interpreter_frames) {
		u8 kind = local < 0
		                  ? 0
		                  : (u8)py_field(py, py_field(py, code, table->code_local_kinds) + (u64)local,
		                                 table->walk.bytes_data);

		return (struct place){local, kind & (KIND_CELL | KIND_FREE) ? local : NOWHERE,
		                      kind & KIND_FREE};
	}

	u64 cells = py_field(py, code, table->code_cell_names);
	s64 free = last_index_of(py, py_field(py, code, table->code_free_names), name);

	return (struct place){local,
	                      free >= 0 ? (s64)length_of(py, cells) + free : last_index_of(py, cells, name),
	                      free >= 0};
}

static bool read_bytecode(const struct py_reader *py, u64 code, byte_vec *bytes)
{
	const struct py_layout *layout = &py->table->walk;

	if (!layout->has.inline_bytecode)
		return py_read_raw(py, py_field(py, code, layout->code_instructions), true, MAX_BYTECODE,
		                   bytes) &&
		       bytes->len < MAX_BYTECODE;
	bytes->len = 2 * MIN(py_field(py, code, layout->bytes_size), MAX_BYTECODE / 2);
	vec_reserve(bytes, bytes->len);
	return bytes->len < MAX_BYTECODE &&
	       remote_read(py->memory, code + (u64)layout->code_bytecode, bytes->items, bytes->len);
}

/* Only an argument's low byte is compared, which errs on the safe side. */
static bool sets(enum py_opcode_effect effect, u8 argument, struct place place)
{
	bool is_local = place.local >= 0 && argument == (u8)place.local;
	bool is_cell = place.cell >= 0 && argument == (u8)place.cell;
	bool is_high = argument >> 4 == place.local;
	bool is_low = (argument & 15) == place.local;

	switch (effect) {
	case PY_OP_SETS_LOCAL:
		return is_local;
	case PY_OP_SETS_CELL:
		return is_cell;
	case PY_OP_SETS_HIGH:
		return is_high;
	case PY_OP_SETS_BOTH:
		return is_high || is_low;
	case PY_OP_HIDES_ANY:
		return is_local || is_cell || is_high || is_low;
	default:
		return false;
	}
}

static bool may_set(const struct py_reader *py, u64 code, struct place place)
{
	const u8 *opcodes = (const u8 *)py->table->opcodes;
	byte_vec bytes = {0};
	bool found = !read_bytecode(py, code, &bytes);
	bool knows_sizes = true;

	for (size_t at = 0; !found && at + 1 < bytes.len;) {
		u8 opcode = bytes.items[at];
		enum py_opcode_effect effect = opcodes[opcode] >> 4;

		found = sets(effect, bytes.items[at + 1], place);
		/* After an instruction whose size is hidden, every word could be one. */
		knows_sizes &= effect < PY_OP_HIDES_ANY;
		if (py->table->wordcode)
			at += 2 + (knows_sizes ? 2UL * (opcodes[opcode] & 15) : 0);
		else
			at += opcode < HAVE_ARGUMENT ? 1 : 3;
	}
	vec_free(&bytes);
	return found;
}

/* Follows the variable into each closure that shares it. */
static bool is_ever_set(const struct py_reader *py, const struct py_code *method, const char *name)
{
	u64 codes[MAX_CODES] = {method->address};
	size_t count = 1;

	for (size_t i = 0; i < count; i++) {
		struct place place = place_of(py, codes[i], name);
		u64 constants = py_field(py, codes[i], py->table->code_constants);

		if (i && !place.is_free)
			continue;
		if (may_set(py, codes[i], place))
			return true;
		for (u64 left = place.cell < 0 ? 0 : length_of(py, constants); left--;) {
			u64 constant = py_tuple_item(py, constants, left);

			if (py_type(py, constant) != method->code_type)
				continue;
			if (count == MAX_CODES)
				return true;
			codes[count++] = constant;
		}
	}
	return false;
}

static bool is_still_there(const struct py_reader *py, const struct py_code *code)
{
	const struct py_layout *layout = &py->table->walk;

	remote_refresh(py->memory);
	return !code->is_replaced && py_type(py, code->address) == code->code_type &&
	       (u32)py_field(py, code->address, layout->code_first_line) == code->first_line &&
	       is_text(py, py_field(py, code->address, layout->code_name), code->name);
}

struct receiver receiver_of(const struct py_reader *py, const struct py_code *code)
{
	bool has_argument = (u32)py_field(py, code->address, py->table->code_arguments);
	SCOPED(mem_release)
	char *name = has_argument ? py_read_text(py, py_tuple_item(py,
	                                                           py_field(py, code->address,
	                                                                    py->table->code_local_names),
	                                                           0))
	                          : NULL;

	if (!name || !text_matches_any(name, (const char *[]){"self", "cls", NULL}))
		return (struct receiver){0};

	u8 flags = (*name == 'c' ? CLASS_IS_ARGUMENT : 0) |
	           (place_of(py, code->address, name).cell >= 0 ? CLASS_IN_CELL : 0);

	return (struct receiver){!is_ever_set(py, code, name) && is_still_there(py, code), flags};
}

/* A classmethod or a property has its function right after its header. */
static bool runs(const struct py_reader *py, u64 member, u64 code)
{
	const struct py_layout *layout = &py->table->walk;

	return member && (py_field(py, member, layout->function_code) == code ||
	                  py_field(py, py_word(py, member, 0), layout->function_code) == code);
}

char *receiver_defining_class(const struct py_reader *py, const struct py_code *code, u64 type)
{
	/* tp_mro is the eleventh word after tp_base. */
	u64 bases = py_field(py, type, py->table->walk.type_base + 11 * 8);

	for (u64 i = 0; i < MIN(length_of(py, bases), MAX_BASES); i++) {
		u64 base = py_tuple_item(py, bases, i);

		if (runs(py, py_dict_find(py, py_type_dict(py, base), code->name), code->address))
			return py_read_text(py, py_field(py, base, py->table->walk.type_name_object));
	}
	return NULL;
}

char *receiver_class_file(const struct py_reader *py, u64 interpreters, u64 type, const char *name, u32 *line)
{
	u64 members = py_type_dict(py, type);
	u64 module = py_dict_find(py, members, "__module__");

	if (!module || !is_text(py, py_field(py, type, py->table->walk.type_name_object), name))
		return NULL;
	*line = py_small_int(py, py_dict_find(py, members, "__firstlineno__"));

	u64 found = py_dict_find_text(py, py_modules(py, interpreters), module);

	return py_read_text(py, py_module_variable(py, found, "__file__"));
}
