/*
 * All that pyebpf knows by name of servers, frameworks, the standard library, CPython and the kernel. A
 * pattern may have wildcards, and is one of:
 *
 *   MODULE:NAME  A Python function of a library. NAME has no class, since Python before 3.11 records none.
 *   NAME         A native or kernel function.
 *   @FILE        Any function of a native library.
 */
#pragma once

/* What a function is for. */
enum trait {
	/* Calls fork(). */
	KNOWN_FORKS,
	/* Only a worker process runs it. */
	KNOWN_WORKER,
	/* Only the process that starts the workers runs it. */
	KNOWN_MASTER,
	/* The machinery of import. */
	KNOWN_IMPORT,
	/* Runs before the first Python frame. */
	KNOWN_START_UP,
	/* Runs after the last Python frame. */
	KNOWN_EXIT,
	/* Says how a thread waits, while its caller says why. */
	KNOWN_PLUMBING,
	/* Takes the next item of a queue. */
	KNOWN_QUEUE_GET,
	/* The same, written in C. */
	KNOWN_NATIVE_QUEUE_GET,
	/* Runs a server, a supervisor or a task queue's worker, until that is stopped. */
	KNOWN_SERVICE,
	/* Serves one request, or runs one job. */
	KNOWN_SERVES,
	/* Passes a request on to the next layer of middleware, or to its handler. */
	KNOWN_DISPATCH,
	/* Calls a request's handler, once it is known which that is. */
	KNOWN_ROUTES,
	/* Runs the user's code before or after a handler. */
	KNOWN_BESIDE_HANDLER,
	/* Each call of it is one job. */
	KNOWN_JOB,
	/* Each asyncio task that runs it is one request. */
	KNOWN_REQUEST_TASK,
	/* Has a request's handler in its variable `callback`. */
	KNOWN_HOLDS_HANDLER,
	/* Has it in `self.endpoint`. */
	KNOWN_HAS_ENDPOINT,
	/* Calls the method of a view's class. */
	KNOWN_VIEW_DISPATCH,
	/* Belongs to a framework or a tracer, and so is no application's handler. */
	KNOWN_FRAMEWORK,
	/* A coroutine that awaits a job which a pool's thread does. */
	KNOWN_AWAITS_THREAD,
	/* A coroutine that has a request's handler run in another task or a thread. */
	KNOWN_HANDS_ON,
	/* Takes each job from a queue, and calls it. */
	KNOWN_JOB_LOOP,
	/* A decorator's function, by its usual names. */
	KNOWN_WRAPPER,
	/* Calls a thread's or a process's own function. */
	KNOWN_THREAD_START,
	/* Waits for another thread's signal or result, and not for something that a thread holds. */
	KNOWN_AWAITS_SIGNAL,
	/* The wait() of a Condition, an Event or a Barrier. */
	KNOWN_CONDITION_WAIT,
	/* Waits for a connection. */
	KNOWN_ACCEPT,
	/* Where the threads of a native library's pool sleep. */
	KNOWN_PARK,
	/* Waits for a mutex. */
	KNOWN_NATIVE_LOCK,
	/* Runs an event loop. */
	KNOWN_LOOP,
	/* Belongs to an event loop. */
	KNOWN_LOOP_PART,
	/* Runs a loop until one coroutine ends. */
	KNOWN_UNTIL_COMPLETE,
	/* A thread of multiprocessing's pool. */
	KNOWN_MAP_WORKER,
	/* Waits for such a pool. */
	KNOWN_MAP_WAIT,
	/* A thread of an executor. */
	KNOWN_EXECUTOR_WORKER,
	/* Waits for an executor. */
	KNOWN_EXECUTOR_WAIT,
	/* A thread of the parent that feeds multiprocessing's pool, or takes its results. */
	KNOWN_MAP_HELPER,
	/* Gives such a pool work, or waits for that. */
	KNOWN_MAP_CALL,
	/* The same three of an executor of processes, and of PyTorch's DataLoader. */
	KNOWN_PROCESS_WORKER,
	KNOWN_PROCESS_HELPER,
	KNOWN_PROCESS_CALL,
	KNOWN_LOADER_WORKER,
	KNOWN_LOADER_HELPER,
	KNOWN_LOADER_CALL,
	/* The thread that pickles what is put in a queue between processes. */
	KNOWN_QUEUE_FEEDER,
	/* Runs a child process's own function. */
	KNOWN_CHILD_PROCESS,
	/* Prepares a child process that was not forked from its pool's. */
	KNOWN_SPAWNED,
	/* Turns objects into bytes for another process, or back. */
	KNOWN_PICKLING,
	/* A coroutine that runs blocking code in a greenlet. */
	KNOWN_SWITCHES_TO_GREENLET,
	/* The body of a prange loop, whose name says nothing of its function. */
	KNOWN_PARALLEL_LOOP,
	/* Every library may use it, so it does not tell whose work is being done. */
	KNOWN_COMMON_LIBRARY,
	/* Runs other libraries' work. */
	KNOWN_POOL_RUNTIME,
	/* Takes the place of the C library's malloc(). */
	KNOWN_ALLOCATOR,
	/* Ends every blocked stack, or leads in or out of the kernel. It does not say why a thread waits. */
	KNOWN_SCHEDULER,
	/* Takes the CPU from a thread that still wants it. */
	KNOWN_PREEMPTION,
	/* A function of CPython's that a line asks for by name, unlike long_add. */
	KNOWN_BUILT_IN,
	/* A function of CPython's that only passes a call on. */
	KNOWN_CALL_GLUE,
	/* Shows that the program is python itself. */
	KNOWN_PYTHON_MAIN,
	/* Takes a connection from a pool, and waits if none is free. */
	KNOWN_CHECKOUT,
	/* Waits for a lock or a semaphore among tasks or greenlets. */
	KNOWN_ASYNC_LOCK,
	/* Runs a query because an attribute was read. */
	KNOWN_LAZY_LOAD,
	/* The kernel frees memory for the thread, holds it back for using too much, or swaps its pages in. */
	KNOWN_MEMORY_STALL,
	/* Is in each stack of a page fault. */
	KNOWN_PAGE_FAULT,
	/* Where the threads of a stopped process sleep. */
	KNOWN_STOPPED,
	KNOWN_COUNT,
};

/* Each list of patterns ends in NULL. */
extern const char *const *const known_patterns[KNOWN_COUNT];
