#include "python/asyncio.h"

#include "python/variables.h"

#define MAX_LISTS 4096
#define MAX_REPAIRS 64
#define MAX_BASES 4
/* Of what one gather() or wait() was given. If none of these is a pending task, the others are taken to be
 * alike. */
#define MAX_CHILDREN 64
#define MAX_NESTING 4

/* The first fields of a FutureObj, which gives up its callbacks when it is done. */
enum {
	FUTURE_CALLBACK = 1,
	FUTURE_MORE_CALLBACKS = 3,
};

bool asyncio_is_supported(const struct runtime *runtime)
{
	return runtime->interpreter->table.walk.has.task_waiters ||
	       runtime->interpreter->table.task_tail >= 0;
}

bool asyncio_is_found(const struct runtime *runtime)
{
	return runtime->asyncio || runtime->tasks.all;
}

bool asyncio_find(struct runtime *runtime, const struct py_reader *py)
{
	const struct py_table *table = py->table;
	struct runtime_tasks *tasks = &runtime->tasks;

	if (table->task_tail < 0 || (tasks->all && py_is(py, tasks->all, "set")))
		return false;

	u64 modules = py_modules(py, runtime->walk.interpreters);
	u64 count = py_word(py, modules, 0);

	tasks->all = 0;
	if (count == tasks->modules_seen)
		return false;

	u64 module = py_dict_find(py, modules, "_asyncio");

	tasks->modules_seen = module ? 0 : count;
	if (!module)
		return false;

	u64 names = remote_word(py->memory, module + (u64)table->module_dict);
	u64 size = remote_word(py->memory, py_dict_find(py, names, "Task") + (u64)table->type_basic_size);
	u64 running = py_dict_find(py, names, "_current_tasks");
	u64 weak_set = py_dict_find(py, names, "_scheduled_tasks");

	weak_set = weak_set ? weak_set : py_dict_find(py, names, "_all_tasks");

	u64 all = weak_set ? py_attribute(py, weak_set, "data").value : 0;

	if (size - (u64)table->task_tail > 256 || !py_is(py, running, "dict") || !py_is(py, all, "set"))
		return false;
	tasks->all = all;
	tasks->coroutine = (s32)size - table->task_tail + 8;
	tasks->walk = (struct py_asyncio){
	        .running_tasks = running,
	        .dict_keys = (u8)table->dict_keys,
	        .keys_size = (u8)(table->keys_size >= 0 ? table->keys_size : table->keys_log2_index_bytes),
	        .keys_used = (u8)table->keys_used,
	        .keys_data = (u8)table->keys_data,
	        .size_is_log2 = table->keys_size < 0,
	};
	return true;
}

/* A circular list of {next, previous}. Where a node has left it meanwhile, this goes on from an earlier one.
 */
static void list_ring(const struct py_reader *py, u64 head, size_t limit, address_vec *nodes)
{
	size_t first = nodes->len;
	u64 next = remote_word(py->memory, head);

	for (int repairs = 0; next != head && nodes->len < limit && repairs < MAX_REPAIRS;) {
		u64 last = nodes->len > first ? vec_last(nodes) : head;
		u64 links[2];

		if (remote_read(py->memory, next, links, sizeof(links)) && links[1] == last) {
			vec_push(nodes, next);
			next = links[0];
			continue;
		}
		repairs++;
		remote_refresh(py->memory);
		nodes->len -= nodes->len > first;
		next = remote_word(py->memory, nodes->len > first ? vec_last(nodes) : head);
	}
}

void asyncio_list(const struct runtime *runtime, const struct py_reader *py, size_t limit,
                  address_vec *listed)
{
	const struct asyncio_offsets *asyncio = runtime->asyncio;
	const struct py_layout *layout = &py->table->walk;
	int lists = 0;

	listed->len = 0;
	if (!asyncio) {
		py_items(py, runtime->tasks.all, limit, listed);
		return;
	}
	for (u64 interp = remote_word(py->memory, runtime->walk.interpreters); interp && lists++ < MAX_LISTS;
	     interp = remote_word(py->memory, interp + (u64)layout->interp_next)) {
		/* The interpreter inherits the tasks of threads that have ended. */
		list_ring(py, interp + asyncio->interp_tasks, limit, listed);
		for (u64 tstate = remote_word(py->memory, interp + (u64)layout->interp_threads);
		     tstate && lists++ < MAX_LISTS;
		     tstate = remote_word(py->memory, tstate + (u64)layout->tstate_next))
			list_ring(py, tstate + asyncio->tstate_tasks, limit, listed);
	}
}

u64 asyncio_listed_task(const struct runtime *runtime, const struct py_reader *py, u64 entry)
{
	/* Otherwise it is a weak reference. */
	return runtime->asyncio ? entry - runtime->asyncio->task_node : py_word(py, entry, 0);
}

static bool is_pending(const struct py_reader *py, u64 future)
{
	return py_word(py, future, FUTURE_CALLBACK) ||
	       py_word(py, py_word(py, future, FUTURE_MORE_CALLBACKS), 0);
}

u64 asyncio_awaited(const struct runtime *runtime, const struct py_reader *py, u64 task)
{
	u64 coroutine = runtime->asyncio ? runtime->asyncio->task_coro : (u64)runtime->tasks.coroutine;
	u64 future = remote_word(py->memory, task + coroutine - 8);

	return is_pending(py, future) ? future : 0;
}

static bool is_task(const struct py_reader *py, u64 object)
{
	const struct py_layout *layout = &py->table->walk;
	u64 type = object ? remote_word(py->memory, object + (u64)layout->object_type) : 0;

	for (int i = 0; type && i < MAX_BASES;
	     i++, type = remote_word(py->memory, type + (u64)layout->type_base))
		if (remote_equals(py->memory, remote_word(py->memory, type + (u64)layout->type_name),
		                  "_asyncio.Task"))
			return true;
	return false;
}

/* Takes a future or a collection of them, and looks at each level of nesting in turn. */
bool asyncio_holds_task(const struct py_reader *py, u64 future)
{
	address_vec queue = {0};
	bool holds = false;

	vec_push(&queue, future);
	for (size_t i = 0; i < queue.len && !holds && queue.len < (size_t)MAX_CHILDREN * MAX_NESTING; i++) {
		u64 object = queue.items[i];
		u64 callback = py_word(py, object, FUTURE_CALLBACK);
		size_t before = queue.len;

		if (is_task(py, object))
			holds = is_pending(py, object);
		else if (py_is(py, object, "_GatheringFuture"))
			vec_push(&queue, py_attribute(py, object, "_children").value);
		else if (py_is(py, object, "_asyncio.Future") && py_is(py, callback, "function"))
			vec_push(&queue, py_closure_value(py, callback, "inner")); /* shield() */
		else if (py_items(py, object, MAX_CHILDREN, &queue))
			holds = queue.len - before == MAX_CHILDREN && is_task(py, vec_last(&queue));
	}
	vec_free(&queue);
	return holds;
}

bool asyncio_frame_awaits_task(const struct py_reader *py, const struct py_code *code, u64 frame,
                               bool is_innermost)
{
	static const struct {
		const char *file, *function;
		const char *variable; /* That holds what it waits for; NULL if that is always a task. */
	} waits[] = {
	        {"asyncio/tasks.py", "_wait", "fs"},
	        {"asyncio/tasks.py", "wait_for", "fut"},
	        {"asyncio/tasks.py", "_cancel_and_wait", "fut"},
	        {"/taskgroups.py", "__aexit__", NULL},
	        {"/taskgroups.py", "_aexit", NULL},
	        {"anyio/_backends/_asyncio.py", "__aexit__", NULL},
	};
	static const char middleware[] = "starlette/middleware/base.py";

	/* The rest of the request is a task of its own, and answers through a stream. */
	if (code_is(code, middleware, "call_next") || code_is(code, middleware, "body_stream"))
		return true;
	for (size_t i = 0; is_innermost && i < COUNT(waits); i++)
		if (code_is(code, waits[i].file, waits[i].function))
			return !waits[i].variable ||
			       asyncio_holds_task(py, py_frame_local(py, frame, waits[i].variable));
	return false;
}
