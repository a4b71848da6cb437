#include "python/trio.h"

#include "python/dicts.h"
#include "python/variables.h"

#define RUN_FILE "trio/_core/_run.py"

u64 trio_tasks_in(const struct py_reader *py, const struct py_code *code, u64 frame)
{
	u64 runner = code_is(code, RUN_FILE, "run") ? py_frame_local(py, frame, "runner") : 0;
	u64 tasks = py_attribute(py, runner, "tasks").value;

	return py_is(py, tasks, "set") ? tasks : 0;
}

static u64 opener_of(const struct py_reader *py, u64 task)
{
	u64 parent = py_attribute(py, py_attribute(py, task, "_parent_nursery").value, "_parent_task").value;

	return py_is(py, parent, "Task") ? parent : 0;
}

u64 trio_parent(const struct py_reader *py, u64 task)
{
	u64 parent = opener_of(py, task);

	return opener_of(py, parent) ? parent : 0;
}

bool trio_awaits_children(const struct py_code *code)
{
	return code_is(code, RUN_FILE, "_nested_child_finished");
}
