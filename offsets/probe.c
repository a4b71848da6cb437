/*
 * Compiled to assembly against one CPython's headers, and never run, so it works across architectures.
 * Each VALUE leaves a line that generate.py collects.
 */
#include <patchlevel.h>

#define PY(minor) (PY_MAJOR_VERSION == 3 && PY_MINOR_VERSION >= (minor))

#if PY(7)
#define Py_BUILD_CORE 1
#endif
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>

#if PY(9)
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#elif PY(8)
#include <internal/pycore_pystate.h>
#elif PY(7)
#include <internal/pystate.h>
#endif
#if PY(10)
#include <internal/pycore_moduleobject.h>
#endif
#if PY(11)
#include <internal/pycore_dict.h>
#include <internal/pycore_frame.h>
#endif
#if PY(14)
#include <internal/pycore_interpframe_structs.h>
#endif
#if PY(13)
#include <internal/pycore_object.h>
#endif

#include <opcode.h>
#if PY(13)
#define NEED_OPCODE_METADATA
#include <internal/pycore_opcode_metadata.h>
#elif PY(11)
#define NEED_OPCODE_TABLES
#include <internal/pycore_opcode.h>
#endif

#include "layout.h"

#define VALUE(field, value) __asm__ volatile("\n.ascii \"@" #field " %c0\"" : : "i"((int)(value)))
#define FIELD(field, type, member) VALUE(field, offsetof(type, member))
#define END_OF(type, member) (offsetof(type, member) + sizeof(((type *)0)->member))
#define PUBLISHED(field, member) FIELD(published.field, _Py_DebugOffsets, member)

/* The optimizer folds this to a constant. */
#define STATE_BIT(member)                                                                                    \
	({                                                                                                   \
		union {                                                                                      \
			__typeof__(((PyASCIIObject *)0)->state) state;                                       \
			unsigned word;                                                                       \
		} probe = {.word = 0};                                                                       \
		probe.state.member = 1;                                                                      \
		__builtin_ctz(probe.word);                                                                   \
	})

void version(void)
{
	VALUE(major, PY_MAJOR_VERSION);
	VALUE(minor, PY_MINOR_VERSION);
#ifdef Py_GIL_DISABLED
	VALUE(free_threaded, 1);
#else
	VALUE(free_threaded, 0);
#endif
#ifdef Py_TRACE_REFS
	VALUE(trace_refs, 1);
#else
	VALUE(trace_refs, 0);
#endif
}

void capabilities(void)
{
	VALUE(walk.has.interpreter_frames, PY(11));
	VALUE(walk.has.cframes, PY(10) && !PY(13));
	VALUE(walk.has.frame_in_cframe, PY(11) && !PY(13));
	VALUE(walk.has.entry_frames, PY(12));
	VALUE(walk.has.pins, PY(10));
	VALUE(walk.has.inline_generators, PY(12));
	VALUE(walk.has.idle_frames, PY(9) && !PY(11));
	VALUE(walk.has.code_versions, PY(12));
	VALUE(walk.has.inline_bytecode, PY(11));
#ifdef Py_GIL_DISABLED
	VALUE(walk.has.bytecode_copies, PY(14));
#else
	VALUE(walk.has.bytecode_copies, 0);
#endif
	VALUE(walk.has.executors, PY(13));
	VALUE(walk.has.qualified_names, PY(11));
	VALUE(walk.has.unicode_names, PY(0));
	VALUE(walk.has.gil_struct, PY(7));
	VALUE(walk.has.gil_per_interpreter, PY(12));
	VALUE(walk.has.task_waiters, PY(14));
	VALUE(walk.has.stack_depths, PY(10) && !PY(14));
	VALUE(walk.has.awaiting_state, PY(13));
}

void runtime(void)
{
#if PY(7)
	VALUE(runtime_size, sizeof(_PyRuntimeState));
	FIELD(runtime_interpreters, _PyRuntimeState, interpreters.head);
	FIELD(walk.gil_locked, struct _gil_runtime_state, locked);
	FIELD(walk.gil_holder, struct _gil_runtime_state, last_holder);
	VALUE(walk.gil_size, sizeof(struct _gil_runtime_state));
#endif
#ifdef Py_GIL_DISABLED
	FIELD(gil_enabled, struct _gil_runtime_state, enabled);
#endif
#if PY(12) && !PY(15)
	FIELD(runtime_key, _PyRuntimeState, autoTSSkey._key);
#elif PY(7) && !PY(12)
	FIELD(runtime_key, _PyRuntimeState, gilstate.autoTSSkey._key);
	FIELD(runtime_current, _PyRuntimeState, gilstate.tstate_current);
	FIELD(runtime_gil, _PyRuntimeState, ceval.gil);
#endif

	FIELD(walk.interp_next, PyInterpreterState, next);
#if PY(11)
	FIELD(walk.interp_threads, PyInterpreterState, threads.head);
#else
	FIELD(walk.interp_threads, PyInterpreterState, tstate_head);
#endif
#if PY(12)
	FIELD(walk.interp_id, PyInterpreterState, id);
	FIELD(walk.interp_gil, PyInterpreterState, ceval.gil);
	FIELD(interp_modules, PyInterpreterState, imports.modules);
#else
	FIELD(interp_modules, PyInterpreterState, modules);
#endif
}

void thread_state(void)
{
	FIELD(walk.tstate_next, PyThreadState, next);
	FIELD(walk.tstate_interp, PyThreadState, interp);
	FIELD(walk.tstate_thread_id, PyThreadState, thread_id);
#if PY(13)
	FIELD(walk.tstate_frame, PyThreadState, current_frame);
#elif PY(11)
	FIELD(walk.cframe_frame, _PyCFrame, current_frame);
	FIELD(walk.cframe_previous, _PyCFrame, previous);
#else
	FIELD(walk.tstate_frame, PyThreadState, frame);
#endif
#if PY(10) && !PY(11)
	FIELD(walk.cframe_previous, CFrame, previous);
#endif
#if PY(10) && !PY(13)
	FIELD(walk.tstate_cframe, PyThreadState, cframe);
	FIELD(walk.tstate_root_cframe, PyThreadState, root_cframe);
#endif
#if PY(12)
	FIELD(walk.tstate_stack_top, PyThreadState, datastack_top);
	FIELD(walk.tstate_raised, PyThreadState, current_exception);
	FIELD(walk.exception_traceback, PyBaseExceptionObject, traceback);
#else
	FIELD(walk.tstate_raised, PyThreadState, curexc_type);
	FIELD(walk.tstate_traceback, PyThreadState, curexc_traceback);
#endif
}

void frame(void)
{
#if PY(11)
	FIELD(walk.frame_size, _PyInterpreterFrame, localsplus);
	FIELD(walk.frame_previous, _PyInterpreterFrame, previous);
	FIELD(walk.frame_owner, _PyInterpreterFrame, owner);
	VALUE(walk.owner_generator, FRAME_OWNED_BY_GENERATOR);
	VALUE(walk.instr_scale, 0);
#else
	VALUE(walk.frame_size, END_OF(PyFrameObject, f_iblock) + 4);
	FIELD(walk.frame_previous, PyFrameObject, f_back);
	FIELD(walk.frame_code, PyFrameObject, f_code);
	FIELD(walk.frame_instr, PyFrameObject, f_lasti);
	VALUE(walk.instr_scale, PY(10) ? 2 : 1);
#endif

#if PY(13)
	FIELD(walk.frame_code, _PyInterpreterFrame, f_executable);
	FIELD(walk.frame_instr, _PyInterpreterFrame, instr_ptr);
#elif PY(11)
	FIELD(walk.frame_code, _PyInterpreterFrame, f_code);
	FIELD(walk.frame_instr, _PyInterpreterFrame, prev_instr);
#elif PY(10)
	FIELD(walk.frame_running, PyFrameObject, f_stackdepth);
	VALUE(walk.running_mask, -1);
	VALUE(walk.running_value, -1);
#elif PY(9)
	FIELD(walk.frame_running, PyFrameObject, f_executing);
	VALUE(walk.running_mask, 0xff);
	VALUE(walk.running_value, 1);
#endif

#if PY(9) && !PY(11)
	FIELD(walk.frame_generator, PyFrameObject, f_gen);
#endif

#if PY(14)
	VALUE(walk.owner_entry, FRAME_OWNED_BY_INTERPRETER);
	VALUE(walk.reference_tag, 3);
#else
	VALUE(walk.reference_tag, 0);
#endif
#if PY(12) && !PY(14)
	VALUE(walk.owner_entry, FRAME_OWNED_BY_CSTACK);
#endif
#if PY(14) && defined(Py_GIL_DISABLED)
	FIELD(walk.frame_tlbc, _PyInterpreterFrame, tlbc_index);
	FIELD(walk.code_tlbc, PyCodeObject, co_tlbc);
#endif
}

void generators(void)
{
#if PY(14)
	FIELD(walk.frame_stack_top, _PyInterpreterFrame, stackpointer);
#elif PY(11)
	FIELD(walk.frame_stack_top, _PyInterpreterFrame, stacktop);
#elif PY(10)
	FIELD(walk.frame_stack_top, PyFrameObject, f_stackdepth);
#else
	FIELD(walk.frame_stack_top, PyFrameObject, f_stacktop);
#endif
#if PY(11)
	FIELD(walk.gen_frame, PyGenObject, gi_iframe);
	FIELD(walk.gen_state, PyGenObject, gi_frame_state);
	VALUE(walk.gen_running, FRAME_EXECUTING);
#else
	FIELD(walk.gen_frame, PyGenObject, gi_frame);
	FIELD(walk.frame_values, PyFrameObject, f_valuestack);
	FIELD(walk.code_instructions, PyCodeObject, co_code);
#endif
#if PY(13)
	VALUE(walk.gen_awaiting, FRAME_SUSPENDED_YIELD_FROM);
#endif
	/* TaskObj is private to Modules/_asynciomodule.c. Patch releases have added fields, but only before
	 * these. */
#if PY(8) && !PY(14)
	VALUE(task_tail, PY(13) ? 32 : PY(11) ? 48 : 40);
#endif
}

void variables(void)
{
#if PY(11)
	FIELD(walk.frame_locals, _PyInterpreterFrame, localsplus);
	FIELD(frame_globals, _PyInterpreterFrame, f_globals);
	FIELD(frame_object_frame, PyFrameObject, f_frame);
	FIELD(code_local_names, PyCodeObject, co_localsplusnames);
	FIELD(code_local_kinds, PyCodeObject, co_localspluskinds);
#else
	FIELD(walk.frame_locals, PyFrameObject, f_localsplus);
	FIELD(frame_globals, PyFrameObject, f_globals);
	FIELD(code_local_names, PyCodeObject, co_varnames);
	FIELD(code_cell_names, PyCodeObject, co_cellvars);
	FIELD(code_free_names, PyCodeObject, co_freevars);
#endif
	FIELD(code_flags, PyCodeObject, co_flags);
	FIELD(code_arguments, PyCodeObject, co_argcount);
#if PY(0)
	FIELD(code_keyword_arguments, PyCodeObject, co_kwonlyargcount);
#endif
	FIELD(walk.function_code, PyFunctionObject, func_code);
	FIELD(function_closure, PyFunctionObject, func_closure);
}

static inline __attribute__((always_inline)) unsigned describe_opcode(int opcode)
{
#if PY(11)
	unsigned caches = _PyOpcode_Caches[_PyOpcode_Deopt[opcode]];
	int base = _PyOpcode_Deopt[opcode];
#else
	unsigned caches = 0;
	int base = opcode;
#endif

#if PY(12)
	if (opcode == INSTRUMENTED_LINE || opcode == INSTRUMENTED_INSTRUCTION)
		return PY_OP_HIDES_ANY << 4;
	if (opcode >= MIN_INSTRUMENTED_OPCODE)
		return PY_OP_HIDES_PLAIN << 4;
#endif
#if PY(13)
	if (opcode == ENTER_EXECUTOR)
		return PY_OP_HIDES_PLAIN << 4;
	if (base == STORE_FAST_LOAD_FAST || base == STORE_FAST_STORE_FAST)
		return (base == STORE_FAST_LOAD_FAST ? PY_OP_SETS_HIGH : PY_OP_SETS_BOTH) << 4 | caches;
#endif
#if PY(6)
	if (base == CALL_FUNCTION_EX)
		return PY_OP_SPREADS << 4 | caches;
#endif
#if PY(0)
	if (base == STORE_DEREF || base == DELETE_DEREF)
		return PY_OP_SETS_CELL << 4 | caches;
#endif
	return (base == STORE_FAST || base == DELETE_FAST ? PY_OP_SETS_LOCAL : PY_OP_PLAIN) << 4 | caches;
}

#define OPCODES(literal)                                                                                     \
	__asm__ volatile("\n.ascii \"@opcodes[%c0] %c1\""                                                    \
	                 :                                                                                   \
	                 : "i"(literal), "i"((int)(describe_opcode(4 * (literal)) |                          \
	                                           describe_opcode(4 * (literal) + 1) << 8 |                 \
	                                           describe_opcode(4 * (literal) + 2) << 16 |                \
	                                           describe_opcode(4 * (literal) + 3) << 24)));
#define OPCODES_4(literal) OPCODES(literal) OPCODES(literal + 1) OPCODES(literal + 2) OPCODES(literal + 3)
#define OPCODES_16(literal)                                                                                  \
	OPCODES_4(literal) OPCODES_4(literal + 4) OPCODES_4(literal + 8) OPCODES_4(literal + 12)

void allocator(void)
{
#ifdef Py_GIL_DISABLED
	_Static_assert(MI_BIN_FULL == 74 && MI_SEGMENT_SIZE == 32 << 20 && MI_SEGMENT_SLICE_SIZE == 64 << 10,
	               "user/python/mimalloc.c has these numbers");
	_Static_assert(offsetof(struct _mimalloc_thread_state, heaps[_Py_MIMALLOC_HEAP_MEM]) == 8,
	               "and this one");
	VALUE(mi_heap_size, sizeof(mi_heap_t));
	FIELD(mi_heap_queues, mi_heap_t, pages);
	FIELD(mi_segment_slices, mi_segment_t, slices);
	VALUE(mi_page_size, sizeof(mi_page_t));
	FIELD(mi_page_capacity, mi_page_t, capacity);
	FIELD(mi_page_block_size, mi_page_t, xblock_size);
	FIELD(mi_page_next, mi_page_t, next);
	FIELD(mi_page_used, mi_page_t, used);
#endif
}

void sizes(void)
{
#ifdef Py_GIL_DISABLED
	VALUE(gc_header, 0);
#elif PY(8)
	VALUE(gc_header, 2 * sizeof(void *));
#endif
#if PY(12)
	VALUE(pre_header_flags, Py_TPFLAGS_PREHEADER);
#elif PY(11)
	VALUE(pre_header_flags, Py_TPFLAGS_MANAGED_DICT);
#else
	VALUE(pre_header_flags, 0);
#endif
#if PY(8)
	FIELD(code_stack_size, PyCodeObject, co_stacksize);
	FIELD(type_weak_list, PyTypeObject, tp_weaklistoffset);
	FIELD(type_qualified_name, PyHeapTypeObject, ht_qualname);
#endif
	VALUE(bytearray_has_bytes, PY(15));
}

void classes(void)
{
	OPCODES_16(0);
	OPCODES_16(16);
	OPCODES_16(32);
	OPCODES_16(48);
	VALUE(wordcode, PY(6));
	FIELD(code_constants, PyCodeObject, co_consts);
	FIELD(walk.type_flag_word, PyTypeObject, tp_flags);
#if PY(0)
	FIELD(walk.type_name_object, PyHeapTypeObject, ht_name);
#endif
#if PY(0) && !PY(11)
	FIELD(walk.code_local_count, PyCodeObject, co_nlocals);
	FIELD(walk.code_cell_arguments, PyCodeObject, co_cell2arg);
	VALUE(walk.cell_argument_size, sizeof(*((PyCodeObject *)0)->co_cell2arg));
#endif
}

void code(void)
{
	FIELD(walk.code_file, PyCodeObject, co_filename);
	FIELD(walk.code_first_line, PyCodeObject, co_firstlineno);
#if PY(11)
	FIELD(walk.code_size, PyCodeObject, co_code_adaptive);
	FIELD(walk.code_name, PyCodeObject, co_qualname);
	FIELD(walk.code_first_traceable, PyCodeObject, _co_firsttraceable);
	FIELD(walk.code_bytecode, PyCodeObject, co_code_adaptive);
#else
	VALUE(walk.code_size, offsetof(PyCodeObject, co_zombieframe));
	FIELD(walk.code_name, PyCodeObject, co_name);
#endif
#if PY(10)
	FIELD(walk.code_lines, PyCodeObject, co_linetable);
#else
	FIELD(walk.code_lines, PyCodeObject, co_lnotab);
#endif
#if PY(12)
	FIELD(walk.code_version, PyCodeObject, co_version);
#endif
#if PY(13)
	FIELD(walk.code_executors, PyCodeObject, co_executors);
#endif
	VALUE(line_format, PY(11)   ? PY_LINES_LOCATIONS
	                   : PY(10) ? PY_LINES_RANGES
	                   : PY(6)  ? PY_LINES_LNOTAB
	                            : PY_LINES_LNOTAB_UNSIGNED);
}

void objects(void)
{
	FIELD(walk.object_type, PyObject, ob_type);
	FIELD(walk.bytes_size, PyVarObject, ob_size);
	FIELD(walk.bytes_data, PyBytesObject, ob_sval);
#if PY(0)
	FIELD(walk.str_length, PyASCIIObject, length);
	FIELD(walk.str_state, PyASCIIObject, state);
	VALUE(walk.str_kind_shift, STATE_BIT(kind));
	VALUE(walk.str_compact_bit, STATE_BIT(compact));
	VALUE(walk.str_ascii_bit, STATE_BIT(ascii));
	VALUE(walk.str_ascii_data, sizeof(PyASCIIObject));
	VALUE(walk.str_compact_data, sizeof(PyCompactUnicodeObject));
#endif
	/* Digits follow the size, or the tag that holds it. */
#if PY(0)
	VALUE(walk.long_digits, sizeof(PyVarObject));
#endif

	VALUE(long_is_tagged, PY(12));
	VALUE(walk.object_size, sizeof(PyObject));
	FIELD(walk.tuple_items, PyTupleObject, ob_item);
	FIELD(walk.list_items, PyListObject, ob_item);
	FIELD(set_mask, PySetObject, mask);
	FIELD(set_table, PySetObject, table);

	FIELD(walk.type_name, PyTypeObject, tp_name);
	FIELD(walk.type_base, PyTypeObject, tp_base);
	FIELD(type_name, PyTypeObject, tp_name);
	FIELD(type_basic_size, PyTypeObject, tp_basicsize);
	FIELD(type_flags, PyTypeObject, tp_flags);
	FIELD(type_members, PyTypeObject, tp_members);
	FIELD(type_dict_offset, PyTypeObject, tp_dictoffset);
	VALUE(module_dict, sizeof(PyObject));
#if PY(15)
	FIELD(module_token, PyModuleObject, md_token);
	FIELD(module_token_is_def, PyModuleObject, md_token_is_def);
#elif PY(10)
	FIELD(module_token, PyModuleObject, md_def);
#elif PY(0)
	VALUE(module_token, sizeof(PyObject) + sizeof(PyObject *));
#endif
}

/* Before 3.11 the installed headers leave PyDictKeysObject opaque. */
struct old_dict_keys {
	Py_ssize_t refcount, size;
	void *lookup;
	Py_ssize_t usable;
#if PY(6)
	Py_ssize_t used;
#endif
	char data[];
};

void dicts(void)
{
#if PY(0)
	FIELD(dict_keys, PyDictObject, ma_keys);
	FIELD(dict_values, PyDictObject, ma_values);
#else
	FIELD(dict_keys, PyDictObject, ma_table);
	FIELD(dict_mask, PyDictObject, ma_mask);
#endif
#if PY(11)
	FIELD(keys_log2_index_bytes, PyDictKeysObject, dk_log2_index_bytes);
	FIELD(keys_kind, PyDictKeysObject, dk_kind);
	FIELD(keys_used, PyDictKeysObject, dk_nentries);
	FIELD(keys_data, PyDictKeysObject, dk_indices);
	FIELD(values_data, PyDictValues, values);
	FIELD(type_cached_keys, PyHeapTypeObject, ht_cached_keys);
	VALUE(managed_dict_flag, Py_TPFLAGS_MANAGED_DICT);
#elif PY(0)
	FIELD(keys_size, struct old_dict_keys, size);
	FIELD(keys_data, struct old_dict_keys, data);
	VALUE(values_data, 0);
#endif
#if PY(6) && !PY(11)
	FIELD(keys_used, struct old_dict_keys, used);
#endif
	/* How far before the object these lie. In 3.12 one tagged word is both. */
#if PY(13)
	VALUE(managed_dict, -MANAGED_DICT_OFFSET);
	VALUE(inline_values_flag, Py_TPFLAGS_INLINE_VALUES);
	FIELD(inline_values_valid, PyDictValues, valid);
#elif PY(11)
	VALUE(managed_dict, 3 * sizeof(void *));
	VALUE(managed_values, (PY(12) ? 3 : 4) * sizeof(void *));
#endif
}

void published(void)
{
#if PY(13)
	VALUE(published_size, sizeof(_Py_DebugOffsets));
	FIELD(published_interpreters, _Py_DebugOffsets, runtime_state.interpreters_head);
	FIELD(published_modules, _Py_DebugOffsets, interpreter_state.imports_modules);
	PUBLISHED(object_type, pyobject.ob_type);
	PUBLISHED(tstate_next, thread_state.next);
	PUBLISHED(tstate_interp, thread_state.interp);
	PUBLISHED(tstate_thread_id, thread_state.thread_id);
	PUBLISHED(tstate_frame, thread_state.current_frame);
	PUBLISHED(interp_next, interpreter_state.next);
	PUBLISHED(interp_threads, interpreter_state.threads_head);
	PUBLISHED(interp_id, interpreter_state.id);
	PUBLISHED(interp_gil, interpreter_state.ceval_gil);
	PUBLISHED(frame_size, interpreter_frame.localsplus);
	PUBLISHED(frame_locals, interpreter_frame.localsplus);
	PUBLISHED(frame_previous, interpreter_frame.previous);
	PUBLISHED(frame_code, interpreter_frame.executable);
	PUBLISHED(frame_instr, interpreter_frame.instr_ptr);
	PUBLISHED(frame_owner, interpreter_frame.owner);
	PUBLISHED(code_size, code_object.co_code_adaptive);
	PUBLISHED(code_name, code_object.qualname);
	PUBLISHED(code_file, code_object.filename);
	PUBLISHED(code_first_line, code_object.firstlineno);
	PUBLISHED(code_lines, code_object.linetable);
	PUBLISHED(code_bytecode, code_object.co_code_adaptive);
	PUBLISHED(bytes_size, bytes_object.ob_size);
	PUBLISHED(bytes_data, bytes_object.ob_sval);
	PUBLISHED(str_length, unicode_object.length);
	PUBLISHED(str_state, unicode_object.state);
	PUBLISHED(str_ascii_data, unicode_object.asciiobject_size);
#endif
#if PY(14)
	PUBLISHED(frame_stack_top, interpreter_frame.stackpointer);
	PUBLISHED(gen_frame, gen_object.gi_iframe);
	PUBLISHED(gen_state, gen_object.gi_frame_state);
#endif
#if PY(14) && defined(Py_GIL_DISABLED)
	PUBLISHED(frame_tlbc, interpreter_frame.tlbc_index);
	PUBLISHED(code_tlbc, code_object.co_tlbc);
#endif
}
