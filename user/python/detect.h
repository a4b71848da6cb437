/* What a file has to do with Python, judged by its contents alone. All addresses are the file's own. */
#pragma once

#include "binary/image.h"
#include "bpf/contract.h"
#include "python/tables.h"

/* An executable that uses one of these from libpython holds the only live copy of it. */
enum py_variable {
	PY_RUNTIME,
	PY_CURRENT_TSTATE,
	PY_CODE_TYPE,
	PY_COROUTINE_TYPE,
	PY_GENERATOR_TYPE,
	PY_LONG_TYPE,
	PY_VARIABLE_COUNT,
};

struct interpreter {
	struct py_version version;
	char title[40]; /* "3.13.1", "3.14.0t", "3.11.2 debug". */
	char *problem;  /* Why its Python frames cannot be read, or NULL. */
	bool too_old;
	bool verified; /* Its table has matched the memory of some process. */
	struct py_table table;
	struct tstate_slot attached; /* In TLS. */
	struct tstate_slot own;      /* In TLS. */
	u64 key;                     /* The variable that holds the pthread key, or 0. */
	u64 interpreters;            /* Before _PyRuntime: the head of their list. */
	u64 eval;                    /* _PyEval_EvalFrameDefault, or 0. */
	u32 eval_prologue;
	u64 gc_collect;
	u64 code_counter;  /* Of 3.12: _Py_next_func_version, or 0 if the file is stripped. */
	u64 add_traceback; /* PyTraceBack_Here, or 0. */
	u64 data_start;    /* Where to search for variables that no symbol names. */
	u64 data_size;
	u64 bss_size; /* That follows. */
	u64 arenas;   /* The variable of arenas.h, as it was last found in some process; or 0. */
};

/* Section .AsyncioDebug, of 3.14 and later. */
struct asyncio_offsets {
	u64 task_size, task_name, task_awaited_by, task_is_task, task_awaited_by_is_set, task_coro, task_node;
	u64 interp_size, interp_tasks;
	u64 tstate_size, tstate_loop, tstate_task, tstate_tasks;
};

struct python_file {
	struct interpreter *interpreter; /* NULL in most files. */
	struct asyncio_offsets *asyncio; /* Likewise. */
	u64 variables[PY_VARIABLE_COUNT];
	struct tstate_slot pthread_keys; /* In a C library: its kind and offset. */
	const char *other_python;        /* "PyPy", if it is such an implementation. */
	bool is_libc;
};

/* With a major version, `forced` overrides what the file says. */
void python_file_detect(struct python_file *file, const struct image *image, struct py_version forced);
void python_file_free(struct python_file *file);
/* The bytes of symbol tables that detection reads at worst. */
u64 python_file_cost(const struct image *image);
