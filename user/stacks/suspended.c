#include "stacks/suspended.h"

#include "python/asyncio.h"
#include "python/await_facts.h"
#include "python/await_routes.h"
#include "python/dicts.h"
#include "python/futures.h"
#include "python/trio.h"
#include "python/variables.h"
#include "stacks/plain_tasks.h"

#define MAX_READINGS 6
#define MOST_SURVEYED 512
/* On an entry that is the address of one of Trio's tasks. */
#define IS_TRIOS 2

void suspended_init(struct suspended *s, struct resolver *resolver)
{
	*s = (struct suspended){.resolver = resolver, .walker = user_walker_new(resolver->modules)};
}

void suspended_free(struct suspended *s)
{
	user_walker_free(s->walker);
	vec_free(&s->chain.links);
	vec_for(stack, &s->stacks)
		vec_free(&stack->chain.links);
	vec_free(&s->stacks);
	vec_free(&s->inner.links);
}

void suspended_open(struct suspended *s, struct target *target, struct runtime *runtime)
{
	s->memory = target_memory(target);
	s->py = (struct py_reader){&s->memory, &runtime->interpreter->table};
	s->target = target;
	s->runtime = runtime;
	s->has_learnt = false;
	user_walk_aim(s->walker, target, runtime, &s->memory);
}

void suspended_close(struct suspended *s)
{
	remote_close(&s->memory);
}

const struct py_code *suspended_code(const struct suspended *s, const struct chain_link *link)
{
	return code_cache_find(&s->target->codes, link->entry.python.value);
}

/* SQLAlchemy runs its blocking code in a greenlet, and a task awaits on that code's behalf. */
static bool is_in_sqlalchemy(const struct py_code *code, const char *function)
{
	return code_is(code, "sqlalchemy/util/concurrency.py", function) ||
	       code_is(code, "sqlalchemy/util/_concurrency_py3k.py", function);
}

static bool walk_greenlet(struct suspended *s, u64 state, struct chain_copy *chain)
{
	struct parked_greenlet parked;

	if (!greenlet_read(&s->py, state, &parked))
		return false;
	user_walk_greenlet(s->walker, &parked, chain);
	return chain->links.len;
}

static void add_greenlets_of_task(struct suspended *s)
{
	for (size_t i = 0; i < s->chain.links.len && s->chain.links.len < MAX_PYTHON_ENTRIES; i++) {
		const struct chain_link *link = &s->chain.links.items[i];

		if (link->entry.python.kind != PY_AWAITING ||
		    !is_in_sqlalchemy(suspended_code(s, link), "greenlet_spawn") ||
		    !walk_greenlet(s, greenlet_state(&s->py, py_frame_local(&s->py, link->frame, "context")),
		                   &s->inner) ||
		    s->inner.end)
			continue;
		vec_for(inner, &s->inner.links) {
			inner->entry.python.kind = PY_AWAITING;
			vec_insert(&s->chain.links, i + 1, *inner);
		}
		i += s->inner.links.len;
	}
}

static bool learn_routes(struct suspended *s)
{
	bool learnt = false;

	vec_for(link, &s->chain.links)
		if (link->entry.python.kind == PY_AWAITER_UNREAD && suspended_code(s, link))
			learnt |= await_route_learn(&s->runtime->tasks.walk, &s->py, suspended_code(s, link),
			                            link->frame);
	if (learnt)
		user_walk_aim(s->walker, s->target, s->runtime, &s->memory);
	s->has_learnt |= learnt;
	return learnt;
}

/* A future in Python is awaited through a generator, which one in C has no frame for. */
static void drop_futures_frames(struct suspended *s)
{
	size_t kept = 0;

	vec_for(link, &s->chain.links)
		if (link->entry.python.kind != PY_AWAITING ||
		    !code_is(suspended_code(s, link), "asyncio/futures.py", "__await__"))
			s->chain.links.items[kept++] = *link;
	s->chain.links.len = kept;
}

static bool has_started(const struct suspended *s, const struct chain_link *link)
{
	const struct py_code *code = suspended_code(s, link);

	return code && code_line(code, link->entry.python.offset) > code->first_line;
}

static bool has_awaiter(const struct suspended *s)
{
	for (size_t i = 1; i < s->chain.links.len; i++)
		if (s->chain.links.items[i].entry.python.kind == PY_AWAITING)
			return true;
	return s->chain.flags & CHAIN_MORE_WAITERS;
}

static enum suspension read_task(struct suspended *s, u64 task, bool is_trios, bool only_waiting)
{
	bool is_native = future_is_native(&s->py, task);
	u64 awaited = is_trios ? 0 : asyncio_awaited(s->runtime, &s->py, task);
	bool awaits_task = awaited && asyncio_holds_task(&s->py, awaited);

	s->chain.links.len = 0;
	if (awaits_task && only_waiting)
		return SUSPENSION_AWAITS_TASK;
	do {
		if (is_native)
			user_walk_task(s->walker, task, &s->chain);
		else
			plain_task_walk(s->walker, &s->py, task, is_trios, &s->chain, &s->inner);
	} while (learn_routes(s));
	drop_futures_frames(s);

	const struct chain_link *link = s->chain.links.items;
	size_t own = 0;

	while (own < s->chain.links.len && link[own].entry.python.kind == PY_AWAITING)
		own++;
	if (own < s->chain.links.len && link[own].entry.python.kind == PY_AWAITER_UNREAD)
		return SUSPENSION_RUNNING;
	/* Cython's coroutines have no frames to say whether they have finished. */
	if (own == s->chain.links.len ? !s->chain.end : !own && !awaited)
		return SUSPENSION_NONE;
	/* It has come to no await yet, and whoever made it may be about to await it. */
	if (only_waiting && !awaited && own == 1 && !has_started(s, link) && !has_awaiter(s))
		return SUSPENSION_NONE;
	for (size_t i = 0; (awaited || is_trios) && i < own && !awaits_task; i++)
		awaits_task = is_trios ? trio_awaits_children(suspended_code(s, &link[i]))
		                       : asyncio_frame_awaits_task(&s->py, suspended_code(s, &link[i]),
		                                                   link[i].frame, i + 1 == own);
	add_greenlets_of_task(s);
	return awaits_task ? SUSPENSION_AWAITS_TASK : SUSPENSION_WAITS;
}

static enum suspension read_greenlet(struct suspended *s, u64 state)
{
	s->chain.links.len = 0;
	if (!walk_greenlet(s, state, &s->chain))
		return SUSPENSION_NONE;

	const struct py_code *innermost = suspended_code(s, s->chain.links.items);
	const struct py_code *outermost = suspended_code(s, &vec_last(&s->chain.links));

	return is_in_sqlalchemy(innermost, NULL) || code_is(outermost, "gevent/hub.py", "run") ||
	                       code_is(outermost, "eventlet/hubs/hub.py", "run")
	               ? SUSPENSION_NONE
	               : SUSPENSION_WAITS;
}

enum suspension suspended_read_once(struct suspended *s, enum stack_owner owner, u64 address)
{
	return owner == OWNER_GREENLET ? read_greenlet(s, address) : read_task(s, address, false, false);
}

static enum suspension read_listed_task(struct suspended *s, u64 entry, bool only_waiting)
{
	bool is_trios = entry & IS_TRIOS;

	return read_task(s, is_trios ? entry - IS_TRIOS : asyncio_listed_task(s->runtime, &s->py, entry),
	                 is_trios, only_waiting);
}

static bool are_alike(const struct chain_copy *a, const struct chain_copy *b)
{
	return a->links.len == b->links.len && a->end == b->end && a->flags == b->flags &&
	       (!a->links.len ||
	        memcmp(a->links.items, b->links.items, a->links.len * sizeof(*a->links.items)) == 0);
}

/* Takes the reading in s->chain, and leaves the earlier one's room there. */
static void take_reading(struct suspended *s, struct suspended_stack *stack, enum suspension how,
                         bool is_first, bool only_waiting)
{
	struct chain_copy earlier = stack->chain;

	stack->is_settled = only_waiting && how != SUSPENSION_WAITS;
	if (stack->is_settled && !is_first)
		how = SUSPENSION_UNSTEADY;
	stack->is_settled |= !is_first && how == stack->how && are_alike(&s->chain, &earlier);
	stack->how = how;
	stack->chain = s->chain;
	s->chain = earlier;
}

/* All are read, and then all again, so that each reading fetches the pages that they share only once. */
void suspended_read(struct suspended *s, enum stack_owner owner, const u64 *entries, size_t count,
                    bool only_waiting)
{
	size_t unsettled = count;

	vec_cover(&s->stacks, count);
	for (int reading = 0; reading < MAX_READINGS && unsettled; reading++) {
		remote_renew(&s->memory);
		for (size_t i = 0; i < count; i++) {
			struct suspended_stack *stack = &s->stacks.items[i];

			if (reading && stack->is_settled)
				continue;
			take_reading(s, stack,
			             owner == OWNER_GREENLET ? read_greenlet(s, entries[i])
			                                     : read_listed_task(s, entries[i], only_waiting),
			             !reading, only_waiting);
			unsettled -= stack->is_settled;
			if (!stack->is_settled && reading + 1 == MAX_READINGS)
				stack->how = SUSPENSION_UNSTEADY;
		}
	}
}

void suspended_list_threads(struct suspended *s, size_t limit, thread_state_vec *threads)
{
	const struct py_layout *layout = &s->py.table->walk;
	u64 interp = py_main_interpreter(&s->py, s->runtime->walk.interpreters);

	for (u64 tstate = py_field(&s->py, interp, layout->interp_threads); tstate && threads->len < limit;
	     tstate = py_field(&s->py, tstate, layout->tstate_next))
		vec_push(threads, (struct python_chain){
		                          .tstate = tstate,
		                          .thread_id = py_field(&s->py, tstate, layout->tstate_thread_id)});
}

bool suspended_survey_threads(struct suspended *s)
{
	struct runtime_tasks *tasks = &s->runtime->tasks;
	u64 of_trio = tasks->of_trio;
	thread_state_vec threads = {0};
	bool learnt = false;

	suspended_list_threads(s, MOST_SURVEYED, &threads);
	vec_for(thread, &threads) {
		do
			user_walk_python(s->walker, thread, true, &s->chain);
		while (learn_routes(s));
		vec_for(link, &s->chain.links) {
			const struct py_code *code = suspended_code(s, link);
			u64 found = link->entry.python.kind == PY_FRAME
			                    ? trio_tasks_in(&s->py, code, link->frame)
			                    : 0;

			tasks->of_trio = found ? found : tasks->of_trio;
			learnt |= link->entry.python.kind == PY_FRAME &&
			          await_route_learn_job(&tasks->walk, &s->py, code, link->frame);
		}
	}
	vec_free(&threads);
	if (learnt)
		user_walk_aim(s->walker, s->target, s->runtime, &s->memory);
	s->has_learnt |= learnt;
	return s->has_learnt || tasks->of_trio != of_trio;
}

void suspended_list_trio(struct suspended *s, size_t limit, address_vec *listed)
{
	u64 *tasks = &s->runtime->tasks.of_trio;
	size_t first = listed->len;

	/* When trio.run() returns, its set goes. */
	if (!py_is(&s->py, *tasks, "set") || !py_items(&s->py, *tasks, limit, listed) ||
	    listed->len == first || !py_is(&s->py, vec_last(listed), "Task")) {
		listed->len = first;
		*tasks = 0;
	}
	for (size_t i = first; i < listed->len; i++)
		listed->items[i] |= IS_TRIOS;
}

/* How many of the chain's first links are the task's own frames. */
static size_t own_frames(const struct suspended_stack *stack)
{
	size_t own = 0;

	while (stack->how == SUSPENSION_WAITS && own < stack->chain.links.len &&
	       stack->chain.links.items[own].entry.python.kind == PY_AWAITING)
		own++;
	return own;
}

u32 suspended_labels(struct suspended *s, const struct suspended_stack *stack)
{
	const struct chain_link *links = stack->chain.links.items;
	size_t own = own_frames(stack);

	/* A stream may wait through an Event, or through its protocol. */
	for (size_t i = own - MIN(own, 2); i < own; i++) {
		SCOPED(mem_release)
		char *peer = await_peer(&s->py, suspended_code(s, &links[i]), links[i].frame);

		if (peer)
			return profile_add_wait(s->resolver->profile, "socket", peer);
	}
	return 0;
}

u64 suspended_since(struct suspended *s, const struct suspended_stack *stack)
{
	size_t own = own_frames(stack);
	const struct chain_link *link = own ? &stack->chain.links.items[own - 1] : NULL;

	return link ? await_began(&s->py, suspended_code(s, link), link->frame) : 0;
}

struct resolution suspended_resolve(struct suspended *s, const struct suspended_stack *stack, u32 base)
{
	struct profile *profile = s->resolver->profile;

	if (stack->how != SUSPENSION_UNSTEADY)
		return resolve_chain(s->resolver, s->target, s->runtime, &stack->chain, base);
	return (struct resolution){
	        .stack = profile_add_stack(profile, base,
	                                   profile_add_marker(profile, MARKER_AWAITS_CHANGED, NULL))};
}
