#include "python/thread_name.h"

/* Finding the threading module takes a millisecond, so each search makes the next wait longer. */
#define LONGEST_PAUSE NS_PER_S

static u64 find_thread(struct runtime *runtime, const struct py_reader *py, u64 thread_id, u64 now)
{
	u64 thread = py_dict_find_number(py, runtime->active_threads, thread_id);

	if (thread)
		return thread;

	u64 modules = py_modules(py, runtime->walk.interpreters);
	u64 count = py_word(py, modules, 0);

	/* The module may have been imported since, or imported again after Py_Finalize. */
	if (now < runtime->next_search && (runtime->active_threads || count == runtime->modules_searched))
		return 0;
	runtime->next_search = now + runtime->search_pause;
	runtime->search_pause = MIN(2 * runtime->search_pause + NS_PER_MS, LONGEST_PAUSE);
	runtime->modules_searched = count;
	runtime->active_threads = py_module_variable(py, py_dict_find(py, modules, "threading"), "_active");
	return py_dict_find_number(py, runtime->active_threads, thread_id);
}

struct py_slot python_thread_name(struct runtime *runtime, const struct py_reader *py, u64 thread_id, u64 now)
{
	u64 thread = find_thread(runtime, py, thread_id, now);

	return thread ? py_attribute(py, thread, py->table->major == 2 ? "_Thread__name" : "_name")
	              : (struct py_slot){0};
}
