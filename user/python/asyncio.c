#include "python/asyncio.h"

#include "python/dicts.h"
#include "python/futures.h"
#include "python/variables.h"

#define MAX_LISTS 4096
#define MAX_REPAIRS 64
/* Far fewer than would exhaust the reader. */
#define NODES_AT_ONCE 8192
/* On an entry that is a weak reference. */
#define IS_WEAK 1
/* Of what one gather() or wait() was given. If none of these is a pending task, the others are taken to be
 * alike. */
#define MAX_CHILDREN 64
#define MAX_NESTING 4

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

	if (!asyncio_is_supported(runtime) || (tasks->all && py_type(py, tasks->all) == tasks->type_of_all))
		return false;

	u64 modules = py_modules(py, runtime->walk.interpreters);
	u64 count = py_word(py, modules, 0);

	tasks->all = 0;
	if (count == tasks->modules_seen)
		return false;

	u64 module = py_dict_find(py, modules, table->task_tail < 0 ? "asyncio.tasks" : "_asyncio");

	tasks->modules_seen = module ? 0 : count;
	if (!module)
		return false;

	u64 names = py_field(py, module, table->module_dict);
	u64 size = remote_word(py->memory, py_dict_find(py, names, "Task") + (u64)table->type_basic_size);
	u64 running = py_dict_find(py, names, "_current_tasks");
	u64 weak_set = py_dict_find(py, names, "_scheduled_tasks");

	weak_set = weak_set ? weak_set : py_dict_find(py, names, "_all_tasks");

	u64 all = weak_set ? py_attribute(py, weak_set, "data").value : 0;

	tasks->type_of_all = py_type(py, all);
	if (table->task_tail < 0) {
		tasks->all = py_is(py, all, "set") ? all : 0;
		return false;
	}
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
			if (nodes->len % NODES_AT_ONCE == 0)
				remote_renew(py->memory);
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
	py_items(py, runtime->tasks.all, limit, listed);
	vec_for(entry, listed)
		*entry |= IS_WEAK;
	if (!asyncio)
		return;
	for (u64 interp = remote_word(py->memory, runtime->walk.interpreters); interp && lists++ < MAX_LISTS;
	     interp = py_field(py, interp, layout->interp_next)) {
		/* The interpreter inherits the tasks of threads that have ended. */
		list_ring(py, interp + asyncio->interp_tasks, limit, listed);
		for (u64 tstate = py_field(py, interp, layout->interp_threads); tstate && lists++ < MAX_LISTS;
		     tstate = py_field(py, tstate, layout->tstate_next))
			list_ring(py, tstate + asyncio->tstate_tasks, limit, listed);
	}
}

u64 asyncio_listed_task(const struct runtime *runtime, const struct py_reader *py, u64 entry)
{
	return entry & IS_WEAK || !runtime->asyncio ? py_word(py, entry & ~(u64)IS_WEAK, 0)
	                                            : entry - runtime->asyncio->task_node;
}

u64 asyncio_awaited(const struct runtime *runtime, const struct py_reader *py, u64 task)
{
	u64 coroutine = runtime->asyncio ? runtime->asyncio->task_coro : (u64)runtime->tasks.coroutine;
	u64 future = future_is_native(py, task) ? remote_word(py->memory, task + coroutine - 8)
	                                        : py_attribute(py, task, "_fut_waiter").value;

	return future_is_pending(py, future) ? future : 0;
}

static u64 shielded_by(const struct py_reader *py, u64 future)
{
	address_vec callbacks = {0};

	future_callbacks(py, future, &callbacks);

	u64 inner = callbacks.len && py_is(py, callbacks.items[0], "function")
	                    ? py_closure_value(py, callbacks.items[0], "inner")
	                    : 0;

	vec_free(&callbacks);
	return inner;
}

/* Takes a future or a collection of them, and looks at each level of nesting in turn. */
bool asyncio_holds_task(const struct py_reader *py, u64 future)
{
	address_vec queue = {0};
	bool holds = false;

	vec_push(&queue, future);
	for (size_t i = 0; i < queue.len && !holds && queue.len < (size_t)MAX_CHILDREN * MAX_NESTING; i++) {
		u64 object = queue.items[i];
		size_t before = queue.len;

		if (future_is_task(py, object))
			holds = future_is_pending(py, object);
		else if (py_is(py, object, "_GatheringFuture"))
			vec_push(&queue, py_attribute(py, object, "_children").value);
		else if (py_is(py, object, "_asyncio.Future") || py_is(py, object, "Future"))
			vec_push(&queue, shielded_by(py, object));
		else if (py_items(py, object, MAX_CHILDREN, &queue))
			holds = queue.len - before == MAX_CHILDREN && future_is_task(py, vec_last(&queue));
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
	/* as_completed() waits on a queue, which its tasks fill as they end. */
	if (code_is(code, "asyncio/tasks.py", "_wait_for_one")) {
		u64 todo = py_frame_local(py, frame, "todo");
		u64 iterator = py_frame_local(py, frame, "self");

		return todo || iterator ? asyncio_holds_task(
		                                  py, todo ? todo : py_attribute(py, iterator, "_todo").value)
		                        : true;
	}
	for (size_t i = 0; is_innermost && i < COUNT(waits); i++)
		if (code_is(code, waits[i].file, waits[i].function))
			return !waits[i].variable ||
			       asyncio_holds_task(py, py_frame_local(py, frame, waits[i].variable));
	return false;
}
