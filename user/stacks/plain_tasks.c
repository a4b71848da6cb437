#include "stacks/plain_tasks.h"

#include "python/await_routes.h"
#include "python/dicts.h"
#include "python/futures.h"
#include "python/trio.h"

#define MOST_FUTURES 256

/* The task or plain future that waits for this one, or 0. */
static u64 awaiter_of(const struct py_reader *py, u64 future, struct chain_copy *chain)
{
	address_vec callbacks = {0};
	u64 awaiter = 0;

	future_callbacks(py, future, &callbacks);
	vec_for(callback, &callbacks) {
		u64 task = future_woken_task(py, *callback);
		u64 found = task ? task : await_route_follow(py, *callback);

		if (found && awaiter && found != awaiter)
			chain->flags |= CHAIN_MORE_WAITERS;
		awaiter = found ? found : awaiter;
	}
	vec_free(&callbacks);
	return chain->flags & CHAIN_MORE_WAITERS ? 0 : awaiter;
}

static void append(struct chain_copy *chain, const struct chain_copy *part)
{
	vec_append(&chain->links, part->links.items, part->links.len);
	chain->end = part->end;
	chain->flags |= part->flags;
}

void plain_task_walk(struct user_walker *walker, const struct py_reader *py, u64 task, bool is_trios,
                     struct chain_copy *chain, struct chain_copy *part)
{
	u64 future = task;

	*chain = (struct chain_copy){.links = {chain->links.items, 0, chain->links.cap}};
	for (int i = 0; future && !chain->end; i++) {
		bool is_task = is_trios || future_is_task(py, future);

		if (i == MOST_FUTURES || chain->links.len > MAX_PYTHON_ENTRIES) {
			chain->end = END_TOO_DEEP;
			return;
		}
		if (is_task && future_is_native(py, future)) {
			user_walk_task(walker, future, part);
			append(chain, part);
			return;
		}
		if (is_task) {
			user_walk_coroutine(
			        walker, py_attribute(py, future, is_trios ? "coro" : "_coro").value,
			        py_attribute(py, future, is_trios ? "name" : "_name").value, part);
			append(chain, part);
		}
		/* It has finished, or is running. */
		if (is_task &&
		    (!part->links.len || vec_last(&part->links).entry.python.kind == PY_AWAITER_UNREAD))
			return;
		future = is_trios ? trio_parent(py, future) : awaiter_of(py, future, chain);
		future = future == task ? 0 : future;
	}
}
