#include "python/pools.h"

#include "python/containers.h"
#include "python/dicts.h"
#include "python/variables.h"

#define MOST_WORKERS 1024
#define MOST_WAITERS 8
#define FUTURES_FILE "concurrent/futures/_base.py"
#define EXECUTOR_FILE "concurrent/futures/process.py"

static u64 attribute(const struct py_reader *py, u64 object, const char *name)
{
	return py_attribute(py, object, name).value;
}

/* A list of Process objects, or a dict of them by PID. */
static void add_pids(const struct py_reader *py, u64 workers, id_vec *pids)
{
	address_vec processes = {0};
	py_item_vec by_pid = {0};

	if (py_is(py, workers, "dict"))
		py_dict_items(py, workers, MOST_WORKERS, &by_pid);
	else
		py_items(py, workers, MOST_WORKERS, &processes);
	vec_for(process, &processes)
		vec_push(&by_pid,
		         (struct py_item){.key = attribute(py, attribute(py, *process, "_popen"), "pid")});
	vec_for(item, &by_pid)
		if (py_is(py, item->key, "int"))
			vec_push(pids, py_small_int(py, item->key));
	vec_free(&processes);
	vec_free(&by_pid);
}

void pool_workers(const struct py_reader *py, u64 frame, id_vec *pids)
{
	/* Each of these, where an object has it, leads one step nearer to the workers. */
	static const char *const steps[] = {"_backend", "_pool", "_pool", "_workers", "_processes"};
	u64 self = py_frame_local(py, frame, "self");
	u64 object = self;

	for (size_t i = 0; i < COUNT(steps); i++) {
		u64 next = attribute(py, object, steps[i]);

		object = next ? next : object;
	}
	if (object != self)
		add_pids(py, object, pids);
}

u64 pool_awaited(const struct py_reader *py, const struct py_code *code, u64 frame)
{
	if (code_is(code, FUTURES_FILE, "result") || code_is(code, FUTURES_FILE, "exception"))
		return py_frame_local(py, frame, "self");
	return code_is(code, FUTURES_FILE, NULL) ? py_frame_local(py, frame, "waiter") : 0;
}

bool pool_read_executor(const struct py_reader *py, const struct py_code *code, u64 frame,
                        struct executor *executor)
{
	bool is_method = code_is(code, EXECUTOR_FILE, "run");

	if (!is_method && !code_is(code, EXECUTOR_FILE, "_queue_management_worker"))
		return false;

	u64 self = is_method ? py_frame_local(py, frame, "self") : 0;
	u64 pending = is_method ? attribute(py, self, "pending_work_items")
	                        : py_frame_local(py, frame, "pending_work_items");
	py_item_vec jobs = {0};

	*executor = (struct executor){0};
	add_pids(py, is_method ? attribute(py, self, "processes") : py_frame_local(py, frame, "processes"),
	         &executor->pids);
	py_dict_items(py, pending, executor->pids.len + 1, &jobs);
	vec_for(job, &jobs) {
		u64 future = attribute(py, job->value, "future");

		vec_push(&executor->awaited, future);
		py_items(py, attribute(py, future, "_waiters"), MOST_WAITERS, &executor->awaited);
		executor->has_callbacks |= py_length(py, attribute(py, future, "_done_callbacks")) != 0;
	}
	vec_free(&jobs);
	return true;
}

void executor_free(struct executor *executor)
{
	vec_free(&executor->pids);
	vec_free(&executor->awaited);
}
