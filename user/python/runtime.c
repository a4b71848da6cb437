#include "python/runtime.h"

#define MAX_MEMBERS 32
#define MAX_SEARCHED_DATA (16U << 20)
#define MAX_CANDIDATES 256

/* PyMemberDef, which is part of the stable ABI. */
struct member {
	u64 name;
	u64 type;
	u64 offset;
	u64 flags;
	u64 doc;
};

static u64 variable(const struct runtime *runtime, const struct python_file *file,
                    const struct runtime_surroundings *around, enum py_variable which)
{
	if (around->executable && around->executable->variables[which])
		return around->executable_bias + around->executable->variables[which];
	return file->variables[which] ? runtime->bias + file->variables[which] : 0;
}

static struct tstate_slot placed(struct tstate_slot slot, u64 bias)
{
	slot.address += slot.address ? bias : 0;
	return slot;
}

void runtime_place(struct runtime *runtime, const struct python_file *file,
                   const struct runtime_surroundings *around)
{
	const struct interpreter *python = runtime->interpreter;
	const struct py_table *table = &python->table;
	u64 state = variable(runtime, file, around, PY_RUNTIME);
	u64 code_type = variable(runtime, file, around, PY_CODE_TYPE);
	u64 current = table->runtime_current >= 0 ? state + (u64)table->runtime_current
	                                          : variable(runtime, file, around, PY_CURRENT_TSTATE);
	u64 key = table->runtime_key >= 0 ? state + (u64)table->runtime_key
	          : python->key           ? runtime->bias + python->key
	                                  : 0;

	runtime->is_embedded = around->is_embedded;
	runtime->asyncio = table->walk.has.task_waiters ? around->asyncio : NULL;
	runtime->walk = (struct py_runtime){
	        .attached = current ? (struct tstate_slot){.kind = SLOT_GLOBAL, .address = current}
	                            : placed(python->attached, runtime->bias),
	        .own = placed(python->own, runtime->bias),
	        .code_type = code_type ? code_type : runtime->walk.code_type,
	        .coroutine_type = variable(runtime, file, around, PY_COROUTINE_TYPE),
	        .generator_type = variable(runtime, file, around, PY_GENERATOR_TYPE),
	        .long_type = variable(runtime, file, around, PY_LONG_TYPE),
	        .eval = runtime->bias + python->eval,
	        .eval_prologue = python->eval_prologue,
	        .gil = table->runtime_gil >= 0 ? state + (u64)table->runtime_gil : 0,
	        .free_threaded = python->version.free_threaded,
	        .musl = around->pthread_keys.kind == SLOT_MUSL_KEY,
	};
	if (table->runtime_interpreters >= 0)
		runtime->walk.interpreters = state + (u64)table->runtime_interpreters;
	else if (python->interpreters)
		runtime->walk.interpreters = runtime->bias + python->interpreters;
	if (key) {
		runtime->walk.own = around->pthread_keys;
		runtime->walk.own.address = key;
	}
}

static bool has_member(struct remote *memory, const struct member *members, const char *name, s32 offset)
{
	for (size_t i = 0; i < MAX_MEMBERS && members[i].name; i++)
		if (members[i].offset == (u64)offset && remote_equals(memory, members[i].name, name))
			return true;
	return false;
}

static bool describes_code(const struct py_table *table, struct remote *memory, u64 type)
{
	const struct py_layout *layout = &table->walk;
	struct member members[MAX_MEMBERS] = {0};

	remote_read_some(memory, remote_word(memory, type + (u64)table->type_members), members,
	                 sizeof(members));
	return remote_equals(memory, remote_word(memory, type + (u64)table->type_name), "code") &&
	       has_member(memory, members, "co_filename", layout->code_file) &&
	       has_member(memory, members, "co_firstlineno", layout->code_first_line) &&
	       has_member(memory, members, layout->has.qualified_names ? "co_qualname" : "co_name",
	                  layout->code_name) &&
	       has_member(memory, members,
	                  table->line_format >= PY_LINES_RANGES ? "co_linetable" : "co_lnotab",
	                  layout->code_lines) &&
	       (!layout->has.inline_bytecode ||
	        remote_word(memory, type + (u64)table->type_basic_size) == (u64)layout->code_bytecode);
}

/* In a file without symbols. */
static u64 search_code_type(const struct runtime *runtime, struct remote *memory)
{
	const struct py_table *table = &runtime->interpreter->table;
	u64 start = (runtime->bias + runtime->interpreter->data_start) & ~7ULL;
	size_t size = MIN(runtime->interpreter->data_size, MAX_SEARCHED_DATA);
	SCOPED(mem_release) u64 *words = mem_resize(NULL, size / 8 + 1, 8);
	size_t count = remote_read_some(memory, start, words, size) / 8;
	int tried = 0;

	for (size_t i = 0; i + (size_t)table->type_members / 8 < count && tried < MAX_CANDIDATES; i++) {
		u64 basic_size = words[i + (size_t)table->type_basic_size / 8];

		if (basic_size - (u64)table->walk.code_size > 64 ||
		    words[i + (size_t)table->type_members / 8] - start >= size)
			continue;
		tried++;
		if (describes_code(table, memory, start + 8 * i))
			return start + 8 * i;
	}
	return 0;
}

/* While the loader is at work, the file's data may be unmapped, unrelocated or half relocated. */
static bool has_started(const struct runtime *runtime, struct remote *memory)
{
	u64 name = remote_word(memory, runtime->walk.code_type + (u64)runtime->interpreter->table.type_name);
	u8 byte;

	return remote_equals(memory, name, "code") &&
	       remote_read(memory, remote_word(memory, runtime->walk.interpreters), &byte, 1);
}

void runtime_check(struct runtime *runtime, struct remote *memory, bool has_thread)
{
	struct interpreter *python = runtime->interpreter;

	if (runtime->check != RUNTIME_UNCHECKED || python->problem)
		return;
	if (!runtime->walk.code_type)
		runtime->walk.code_type = search_code_type(runtime, memory);
	if (!runtime->walk.code_type)
		return;

	bool started = !python->verified && (has_thread || has_started(runtime, memory));
	u8 byte;

	/* Only a match is shared: a process can spoil its own memory, but not another's profile. */
	python->verified =
	        python->verified || describes_code(&python->table, memory, runtime->walk.code_type);
	if (python->verified)
		runtime->check = RUNTIME_MATCHES;
	else if (started && remote_read(memory, runtime->walk.code_type, &byte, 1))
		runtime->check = RUNTIME_DIFFERS;
}

const char *runtime_problem(const struct runtime *runtime)
{
	if (runtime->check == RUNTIME_DIFFERS)
		return "its memory does not match the layout of that version; check --python-version, or "
		       "upgrade pyebpf";
	return runtime->interpreter->problem;
}

bool runtime_gil_is_off(const struct runtime *runtime, struct remote *memory)
{
	const struct py_table *table = &runtime->interpreter->table;
	u64 interp = table->gil_enabled >= 0 ? remote_word(memory, runtime->walk.interpreters) : 0;
	u64 gil = interp ? remote_word(memory, interp + (u64)table->walk.interp_gil) : 0;

	return gil && !(u32)remote_word(memory, gil + (u64)table->gil_enabled);
}

struct py_layout runtime_layout(const struct runtime *runtime)
{
	const struct asyncio_offsets *asyncio = runtime->asyncio;
	struct py_layout layout = runtime->interpreter->table.walk;

	/* A host may call Py_Finalize and Py_Initialize, and code objects are then numbered from 1 again. */
	layout.has.code_versions &= !runtime->is_embedded;
	if (asyncio) {
		layout.tstate_task = (u16)asyncio->tstate_task;
		layout.task_name = (u16)asyncio->task_name;
		layout.task_coro = (u16)asyncio->task_coro;
		layout.task_awaited_by = (u16)asyncio->task_awaited_by;
		layout.task_awaited_by_is_set = (u16)asyncio->task_awaited_by_is_set;
	} else if (runtime->tasks.all) {
		layout.task_coro = runtime->tasks.coroutine;
		layout.task_name = runtime->tasks.coroutine + 8;
	}
	return layout;
}
