#include "python/thread_name.h"

/* Finding the threading module takes a millisecond, so each search makes the next wait longer. */
#define LONGEST_PAUSE NS_PER_S

static u64 find_active_threads(const struct runtime *runtime, const struct py_reader *py)
{
	return py_module_variable(
	        py, py_dict_find(py, py_modules(py, runtime->walk.interpreters), "threading"), "_active");
}

struct py_slot python_thread_name(struct runtime *runtime, const struct py_reader *py, u64 thread_id, u64 now)
{
	u64 thread =
	        runtime->active_threads ? py_dict_find_number(py, runtime->active_threads, thread_id) : 0;

	/* The module may have been imported since, or imported again after Py_Finalize. */
	if (!thread && now >= runtime->next_search) {
		runtime->next_search = now + runtime->search_pause;
		runtime->search_pause = MIN(2 * runtime->search_pause + NS_PER_MS, LONGEST_PAUSE);
		runtime->active_threads = find_active_threads(runtime, py);
		thread = py_dict_find_number(py, runtime->active_threads, thread_id);
	}
	return thread ? py_attribute(py, thread, py->table->major == 2 ? "_Thread__name" : "_name")
	              : (struct py_slot){0};
}
