#include "python/futures.h"

#include "python/dicts.h"

#define MAX_CALLBACKS 8

/* The first fields of a FutureObj, which gives up its callbacks when it is done. */
enum {
	FUTURE_CALLBACK = 1,
	FUTURE_MORE_CALLBACKS = 3,
};

bool future_is_native(const struct py_reader *py, u64 future)
{
	return py_is_instance(py, future, "_asyncio.Future");
}

bool future_is_task(const struct py_reader *py, u64 future)
{
	if (future_is_native(py, future))
		return py_is_instance(py, future, "_asyncio.Task");
	return py_is_instance(py, future, "Task") && py_attribute(py, future, "_coro").value;
}

bool future_is_pending(const struct py_reader *py, u64 future)
{
	if (!future_is_native(py, future))
		return py_length(py, py_attribute(py, future, "_callbacks").value);
	return py_word(py, future, FUTURE_CALLBACK) ||
	       py_length(py, py_word(py, future, FUTURE_MORE_CALLBACKS));
}

void future_callbacks(const struct py_reader *py, u64 future, address_vec *callbacks)
{
	bool is_native = future_is_native(py, future);
	u64 first = is_native ? py_word(py, future, FUTURE_CALLBACK) : 0;
	address_vec pairs = {0};

	if (first)
		vec_push(callbacks, first);
	py_items(py,
	         is_native ? py_word(py, future, FUTURE_MORE_CALLBACKS)
	                   : py_attribute(py, future, "_callbacks").value,
	         MAX_CALLBACKS, &pairs);
	vec_for(pair, &pairs)
		vec_push(callbacks, py_tuple_item(py, *pair, 0));
	vec_free(&pairs);
}

u64 future_woken_task(const struct py_reader *py, u64 callback)
{
	bool is_bound = py_is(py, callback, "method") || py_is(py, callback, "builtin_function_or_method");
	u64 owner = is_bound || py_is(py, callback, "TaskWakeupMethWrapper") ? py_word(py, callback, is_bound)
	                                                                     : 0;

	return future_is_task(py, owner) ? owner : 0;
}
