/*
 * All that we know about one CPython version, as data: how it works (its capabilities), and where it keeps
 * what we read. Offsets are in bytes, and -1 where there is no such field. Code that must choose between
 * two ways asks for a capability, never for a version or for an offset that happens to come with it.
 * probe.c says how each value follows from CPython's headers.
 */
#pragma once

#include <linux/types.h>

enum py_line_format {
	PY_LINES_LNOTAB_UNSIGNED, /* Up to 3.5. */
	PY_LINES_LNOTAB,          /* 3.6 to 3.9. */
	PY_LINES_RANGES,          /* 3.10. */
	PY_LINES_LOCATIONS,       /* From 3.11. */
};

/* What an opcode does to the variable that its argument names. */
enum py_opcode_effect {
	PY_OP_PLAIN,
	PY_OP_SETS_LOCAL, /* Or deletes it. */
	PY_OP_SETS_CELL,
	PY_OP_SETS_HIGH, /* The local in the argument's upper four bits. */
	PY_OP_SETS_BOTH, /* And the one in the lower four. */
	PY_OP_SPREADS,   /* It sets none, but makes a call with *args or **kwargs. */
	PY_OP_HIDES_ANY, /* sys.monitoring has put it in the place of any other. */
	PY_OP_HIDES_PLAIN,
};

/* Each is 0 or 1. */
struct py_capabilities {
	/* Frames are _PyInterpreterFrames, with an owner and a pointer to their instruction, and one call of
	 * the eval function runs many. Otherwise each is a PyFrameObject with a call of its own. */
	__s32 interpreter_frames;
	__s32 cframes;           /* Each call of the eval function links a _PyCFrame, on the C stack. */
	__s32 frame_in_cframe;   /* That holds the current frame, and the thread state does not. */
	__s32 entry_frames;      /* Each call puts a frame without code, on the C stack, into the chain. */
	__s32 pins;              /* Either of those: the chain tells where each call's native frame is. */
	__s32 inline_generators; /* A generator can be resumed without a new call. */
	__s32 idle_frames;       /* _gen_throw links in frames that delegate, and no call runs those. */

	__s32 code_versions;   /* Each interpreter numbers its code objects, in co_version. */
	__s32 inline_bytecode; /* The bytecode is the tail of the code object. */
	__s32 bytecode_copies; /* Threads specialize their own copies of it, in co_tlbc. */
	__s32 executors;       /* A build with the JIT keeps their compiled traces in co_executors. */
	__s32 qualified_names; /* Code objects have co_qualname. */
	__s32 unicode_names;   /* Names are str objects, not bytes. */

	__s32 gil_struct; /* The GIL's state is in a struct that the headers describe. */
	__s32 gil_per_interpreter;
	__s32 task_waiters;   /* An asyncio task records who awaits it. */
	__s32 stack_depths;   /* frame_stack_top is a count of values, and not a pointer past the last. */
	__s32 awaiting_state; /* A generator's state tells an await from a yield. Otherwise its bytecode does.
	                       */
};

/* What the walker needs; BPF gets a copy. */
struct py_layout {
	struct py_capabilities has;
	__s32 object_type, object_size;
	__s32 type_name, type_base;
	__s32 tstate_next, tstate_interp, tstate_thread_id;
	__s32 tstate_frame, tstate_cframe, tstate_root_cframe, tstate_stack_top;
	__s32 cframe_frame, cframe_previous;
	/* What is being raised: an exception, or where that has no traceback yet, a class with its traceback
	 * beside it. */
	__s32 tstate_raised, tstate_traceback, exception_traceback;
	__s32 interp_next, interp_threads, interp_id, interp_gil;
	__s32 gil_locked, gil_holder, gil_size;

	__s32 frame_size; /* The part that holds the fields below. */
	__s32 frame_previous, frame_code, frame_instr, frame_owner, frame_tlbc;
	__s32 frame_running; /* A frame runs if (the word here & running_mask) == running_value. */
	__s32 running_mask, running_value;
	__s32 frame_generator; /* The one that owns a frame, where frames may be idle. */
	__s32 instr_scale;     /* Bytes per unit of frame_instr, unless that is a pointer. */
	__s32 reference_tag;   /* Low bits of a frame's references that are not part of the address. */
	__s32 owner_generator;
	__s32 owner_entry; /* From here up, a frame only marks an activation of the eval function. */

	__s32 code_size; /* The part that holds the fields below. */
	__s32 code_name, code_file, code_first_line, code_lines;
	__s32 code_version, code_first_traceable, code_bytecode, code_tlbc, code_executors;

	__s32 bytes_size, bytes_data;
	__s32 str_length, str_state;
	__s32 str_kind_shift, str_compact_bit, str_ascii_bit, str_ascii_data, str_compact_data;
	__s32 long_digits;

	__s32 tuple_items, list_items, function_code;

	__s32 frame_locals; /* Arguments come first. */
	__s32 frame_values; /* Points at the value stack, unless that is counted from frame_locals. */
	__s32 frame_stack_top;
	__s32 code_local_count, code_cell_arguments,
	        cell_argument_size; /* Where cells have slots of their own. */
	__s32 type_name_object, type_flag_word;
	__s32 code_instructions; /* A bytes object, where the bytecode is not inline. */
	/* With interpreter frames a generator holds its frame, and otherwise points at it. */
	__s32 gen_frame, gen_state;
	__s32 gen_awaiting, gen_running; /* States, which are signed and in this order. */
	/* These come from the .AsyncioDebug section of the running process, not from headers. */
	__s32 tstate_task, task_name, task_coro, task_awaited_by, task_is_task, task_awaited_by_is_set;
};

/* What only user space needs. */
struct py_table {
	struct py_layout walk;
	__s32 major, minor, free_threaded, trace_refs;
	__s32 line_format;
	__s32 runtime_size, runtime_interpreters, runtime_key, runtime_current, runtime_gil, gil_enabled;
	__s32 type_name, type_basic_size, type_flags, type_members, type_dict_offset, type_cached_keys;

	/* The way to a thread's name. */
	__s32 interp_modules, module_dict;
	__s32 dict_keys, dict_values, dict_mask;
	__s32 keys_size, keys_log2_index_bytes, keys_kind, keys_used, keys_data, values_data;
	__s32 managed_dict_flag, managed_dict, managed_values, inline_values_flag, inline_values_valid;

	/* What a module was made from: its PyModuleDef, unless module_token_is_def is there and false. */
	__s32 module_token, module_token_is_def;

	/* The way to local variables. With kinds, one tuple names them all, cells included. */
	__s32 code_local_names, code_local_kinds, code_cell_names, code_free_names;
	__s32 code_flags, code_arguments, code_keyword_arguments;
	__s32 frame_globals, frame_object_frame, function_closure, set_mask, set_table;
	__s32 code_constants;
	__s32 wordcode; /* Each instruction has two bytes. Otherwise those with an argument have three. */
	/* A byte for each: its py_opcode_effect times 16, plus the number of words of cache that follow it.
	 */
	__s32 opcodes[64];
	__s32 long_is_tagged; /* Its size shares a word with its sign. */

	/* The way to the pages of PyMem_Malloc() in a free-threaded build. */
	__s32 mi_heap_size, mi_heap_queues, mi_segment_slices, mi_page_size, mi_page_capacity,
	        mi_page_block_size, mi_page_next, mi_page_used;

	/* What an object takes. A type with one of pre_header_flags puts two more words before the
	 * collector's. */
	__s32 gc_header, pre_header_flags, code_stack_size, type_weak_list, type_qualified_name;
	__s32 bytearray_has_bytes; /* Its buffer is a bytes object. */

	__s32 task_tail; /* From an asyncio task's task_fut_waiter to its end, where no offset is published.
	                  */

	/* Where _Py_DebugOffsets holds each offset that it publishes, field for field. */
	struct py_layout published;
	__s32 published_size, published_interpreters, published_modules;
};
