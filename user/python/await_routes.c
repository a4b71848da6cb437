#include "python/await_routes.h"

#include "python/containers.h"

#define MAX_SLOTS 64

enum route_start {
	FROM_CLOSURE,
	FROM_SELF,     /* Of a bound method. */
	FROM_ARGUMENT, /* The first of a partial. */
};

struct rule {
	const char *file, *function;
	enum route_start start;
	const char *variable;
	const char *attributes[2];
};

static const struct rule rules[] = {
        {"asyncio/tasks.py", "_done_callback", FROM_CLOSURE, "outer", {0}},       /* gather() */
        {"asyncio/tasks.py", "_inner_done_callback", FROM_CLOSURE, "outer", {0}}, /* shield() */
        {"asyncio/tasks.py", "_on_completion", FROM_CLOSURE, "waiter", {0}},      /* wait() */
        {"asyncio/tasks.py", "_release_waiter", FROM_ARGUMENT, NULL, {0}},        /* wait_for() */
        {"/taskgroups.py", "_on_task_done", FROM_SELF, NULL, {"_parent_task"}},
        {"anyio/_backends/_asyncio.py", "task_done", FROM_CLOSURE, "self", {"cancel_scope", "_host_task"}},
};

struct trail {
	const struct py_reader *py;
	struct await_route route;
	u64 object; /* Where it has led; 0 once it has failed. */
};

static const struct rule *rule_of(const struct py_code *code)
{
	for (const struct rule *rule = rules; rule < rules + COUNT(rules); rule++)
		if (code_is(code, rule->file, rule->function))
			return rule;
	return NULL;
}

bool await_route_is_known(const struct py_code *code)
{
	return rule_of(code);
}

static void step(struct trail *trail, s64 offset)
{
	if (!trail->object || trail->route.steps == MAX_ROUTE_STEPS || offset != (s16)offset) {
		trail->object = 0;
		return;
	}
	trail->route.offsets[trail->route.steps++] = (s16)offset;
	trail->object = remote_word(trail->py->memory, trail->object + (u64)offset);
}

static void step_to(struct trail *trail, u64 address)
{
	step(trail, (s64)(address - trail->object));
}

/* A name in __slots__ has a PyMemberDef: five words, with the name first and the offset third. */
static bool step_to_slot(struct trail *trail, u64 type, const char *name)
{
	struct remote *memory = trail->py->memory;
	u64 member = remote_word(memory, type + (u64)trail->py->table->type_members);

	for (int i = 0; i < MAX_SLOTS && remote_word(memory, member); i++, member += 40) {
		if (remote_equals(memory, remote_word(memory, member), name)) {
			step(trail, (s64)remote_word(memory, member + 16));
			return true;
		}
	}
	return false;
}

static void step_to_attribute(struct trail *trail, const char *name)
{
	const struct py_table *table = trail->py->table;
	struct remote *memory = trail->py->memory;
	u64 type = remote_word(memory, trail->object + (u64)table->walk.object_type);

	if (step_to_slot(trail, type, name))
		return;

	struct py_slot slot = py_attribute(trail->py, trail->object, name);
	s64 place = table->managed_dict >= 0 ? -table->managed_dict
	                                     : (s64)remote_word(memory, type + (u64)table->type_dict_offset);
	u64 in_dict = slot.guard - remote_word(memory, trail->object + (u64)place);
	bool has_dict = in_dict == (u64)table->dict_keys || in_dict == (u64)table->dict_values;

	if (!slot.value)
		trail->object = 0;
	if (has_dict)
		step(trail, place);
	/* The guard points at the array that has the slot, unless that is part of the object. */
	if (has_dict || slot.guard < trail->object)
		step_to(trail, slot.guard);
	step_to(trail, slot.address);
}

static bool add_route(struct py_asyncio *asyncio, const struct await_route *route)
{
	for (size_t i = 0; i < MAX_AWAIT_ROUTES; i++) {
		if (memcmp(&asyncio->routes[i], route, sizeof(*route)) == 0)
			return false;
		if (!asyncio->routes[i].code) {
			asyncio->routes[i] = *route;
			return true;
		}
	}
	return false;
}

bool await_route_learn(struct py_asyncio *asyncio, const struct py_reader *py, const struct py_code *code,
                       u64 callback)
{
	const struct py_layout *layout = &py->table->walk;
	const struct rule *rule = rule_of(code);
	struct trail trail = {py, {.code = code->address}, callback};
	u64 function = rule && rule->start != FROM_CLOSURE ? py_word(py, callback, 0) : callback;

	if (!rule || remote_word(py->memory, function + (u64)layout->function_code) != code->address)
		return false;
	if (rule->start == FROM_CLOSURE) {
		int index = py_closure_index(py, callback, rule->variable);

		/* A namesake, as in as_completed(). Unless the function died meanwhile, its route leads
		 * nowhere. */
		if (index < 0) {
			remote_refresh(py->memory);
			return py_word(py,
			               remote_word(py->memory, callback + (u64)py->table->function_closure),
			               0) &&
			       remote_word(py->memory, function + (u64)layout->function_code) ==
			               code->address &&
			       py_closure_index(py, callback, rule->variable) < 0 &&
			       add_route(asyncio, &trail.route);
		}
		step(&trail, py->table->function_closure);
		step(&trail, layout->tuple_items + 8 * index);
		step(&trail, layout->object_size);
	} else {
		step(&trail, layout->object_size + 8);
	}
	if (rule->start == FROM_ARGUMENT)
		step(&trail, layout->tuple_items);
	for (size_t i = 0; i < COUNT(rule->attributes) && rule->attributes[i]; i++)
		step_to_attribute(&trail, rule->attributes[i]);
	return trail.object && add_route(asyncio, &trail.route);
}
