#include "stacks/suspended.h"

#include "python/asyncio.h"
#include "python/await_routes.h"
#include "python/variables.h"

#define MAX_READINGS 6

void suspended_init(struct suspended *s, struct resolver *resolver)
{
	*s = (struct suspended){
	        .resolver = resolver, .walker = user_walker_new(resolver->modules), .memory = REMOTE(0)};
	s->memory.cache = NEW(struct remote_cache);
}

void suspended_free(struct suspended *s)
{
	user_walker_free(s->walker);
	if (s->memory.cache)
		vec_free(&s->memory.cache->used);
	free(s->memory.cache);
	vec_free(&s->chain.links);
	vec_for(stack, &s->stacks)
		vec_free(&stack->chain.links);
	vec_free(&s->stacks);
	vec_free(&s->first_blocks);
	vec_free(&s->inner.links);
}

void suspended_open(struct suspended *s, struct target *target, struct runtime *runtime,
                    const address_vec *likely)
{
	s->memory.pid = target->pid;
	s->py = (struct py_reader){&s->memory, &runtime->interpreter->table};
	s->target = target;
	s->runtime = runtime;
	s->has_learnt = false;
	remote_reload(&s->memory, likely);
	user_walk_aim(s->walker, target, runtime, &s->memory);
}

void suspended_close(struct suspended *s)
{
	remote_close(&s->memory);
}

static const struct py_code *code_of(const struct suspended *s, const struct chain_link *link)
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
		    !is_in_sqlalchemy(code_of(s, link), "greenlet_spawn") ||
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
		if (link->entry.python.kind == PY_AWAITER_UNREAD && code_of(s, link))
			learnt |= await_route_learn(&s->runtime->tasks.walk, &s->py, code_of(s, link),
			                            link->frame);
	if (learnt)
		user_walk_aim(s->walker, s->target, s->runtime, &s->memory);
	s->has_learnt |= learnt;
	return learnt;
}

static bool has_started(const struct suspended *s, const struct chain_link *link)
{
	const struct py_code *code = code_of(s, link);

	return code && code_line(code, link->entry.python.offset) > code->first_line;
}

static bool has_awaiter(const struct suspended *s)
{
	for (size_t i = 1; i < s->chain.links.len; i++)
		if (s->chain.links.items[i].entry.python.kind == PY_AWAITING)
			return true;
	return s->chain.flags & CHAIN_MORE_WAITERS;
}

static enum suspension read_task(struct suspended *s, u64 task, bool only_waiting)
{
	u64 awaited = asyncio_awaited(s->runtime, &s->py, task);
	bool awaits_task = awaited && asyncio_holds_task(&s->py, awaited);

	s->chain.links.len = 0;
	if (awaits_task && only_waiting)
		return SUSPENSION_AWAITS_TASK;
	do
		user_walk_task(s->walker, task, &s->chain);
	while (learn_routes(s));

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
	for (size_t i = 0; awaited && i < own && !awaits_task; i++)
		awaits_task =
		        asyncio_frame_awaits_task(&s->py, code_of(s, &link[i]), link[i].frame, i + 1 == own);
	add_greenlets_of_task(s);
	return awaits_task ? SUSPENSION_AWAITS_TASK : SUSPENSION_WAITS;
}

static enum suspension read_greenlet(struct suspended *s, u64 state)
{
	s->chain.links.len = 0;
	if (!walk_greenlet(s, state, &s->chain))
		return SUSPENSION_NONE;

	const struct py_code *innermost = code_of(s, s->chain.links.items);
	const struct py_code *outermost = code_of(s, &vec_last(&s->chain.links));

	return is_in_sqlalchemy(innermost, NULL) || code_is(outermost, "gevent/hub.py", "run") ||
	                       code_is(outermost, "eventlet/hubs/hub.py", "run")
	               ? SUSPENSION_NONE
	               : SUSPENSION_WAITS;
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

/* All are read, and then all again, so that one system call can fetch the memory for each later reading. */
void suspended_read(struct suspended *s, enum stack_owner owner, const u64 *entries, size_t count,
                    bool only_waiting)
{
	size_t unsettled = count;

	vec_cover(&s->stacks, count);
	for (int reading = 0; reading < MAX_READINGS && unsettled; reading++) {
		if (reading)
			remote_reload(&s->memory, &s->memory.cache->used);
		for (size_t i = 0; i < count; i++) {
			struct suspended_stack *stack = &s->stacks.items[i];

			if (reading && stack->is_settled)
				continue;
			take_reading(s, stack,
			             owner == OWNER_GREENLET
			                     ? read_greenlet(s, entries[i])
			                     : read_task(s,
			                                 asyncio_listed_task(s->runtime, &s->py, entries[i]),
			                                 only_waiting),
			             !reading, only_waiting);
			unsettled -= stack->is_settled;
			if (!stack->is_settled && reading + 1 == MAX_READINGS)
				stack->how = SUSPENSION_UNSTEADY;
		}
		if (!reading) {
			s->first_blocks.len = 0;
			vec_append(&s->first_blocks, s->memory.cache->used.items, s->memory.cache->used.len);
		}
	}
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
