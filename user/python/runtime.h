/* An interpreter as one process has loaded it. */
#pragma once

#include "process/remote.h"
#include "python/detect.h"

enum runtime_check {
	RUNTIME_UNCHECKED, /* Not relocated yet, or the process has gone. */
	RUNTIME_MATCHES,
	RUNTIME_DIFFERS,
};

/* What is known of its asyncio. See asyncio.h and await_routes.h. */
struct runtime_tasks {
	struct py_asyncio walk;
	/* A set of weak references to them, once it has been found. From 3.14, only to those that are not in
	 * C. */
	u64 all;
	u64 type_of_all;  /* Tells in one read whether that is still a set. */
	u64 of_trio;      /* A set of Trio's, likewise. */
	u64 modules_seen; /* The length of sys.modules when asyncio was last missed there. */
	s32 coroutine;    /* The offset of task_coro, with `all`. */
	bool lacks_route; /* Some sample has asked for one. */
	bool lacks_job_route;
};

struct runtime {
	struct interpreter *interpreter;
	u64 bias;
	enum runtime_check check;
	bool is_embedded;
	struct py_runtime walk; /* All but the layout's id. */
	const struct asyncio_offsets *asyncio;
	struct runtime_tasks tasks;
	u64 counter_offset; /* See code_counter.h. */
	u64 codes_met;
	u64 active_threads; /* The dict threading._active, once it has been found. */
	u64 next_search;    /* For that dict: not before this time, unless modules are imported. */
	u64 search_pause;
	u64 modules_searched; /* The length of sys.modules at the last search. */
};

/* What the process's other files contribute. */
struct runtime_surroundings {
	const struct python_file *executable; /* Unless it is an interpreter itself; may be NULL. */
	u64 executable_bias;
	struct tstate_slot pthread_keys;
	const struct asyncio_offsets *asyncio;
	bool is_embedded; /* The program is not python itself. */
};

/* Works out `walk` for the file at runtime->bias. It reads no memory, so it may run before the loader has. */
void runtime_place(struct runtime *runtime, const struct python_file *file,
                   const struct runtime_surroundings *around);
/*
 * Compares the table with what PyCode_Type says of itself in the live process, unless that is settled.
 * `has_thread` says that the walker has found a thread state, so that it is not too early.
 */
void runtime_check(struct runtime *runtime, struct remote *memory, bool has_thread);
/* Why its frames cannot be read, or NULL. */
const char *runtime_problem(const struct runtime *runtime);
/* Whether it is a free-threaded build that runs without its GIL. */
bool runtime_gil_is_off(const struct runtime *runtime, struct remote *memory);
struct py_layout runtime_layout(const struct runtime *runtime);
