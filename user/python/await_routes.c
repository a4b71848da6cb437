#include "python/await_routes.h"

#include "python/dicts.h"
#include "python/futures.h"
#include "python/variables.h"

#define FIRST_ITEM "[0]"
#define CLOSURE_VARIABLE '^'
#define MOST_NAMES 6

enum route_start {
	FROM_FUNCTION,
	FROM_SELF,     /* Of a bound method. */
	FROM_ARGUMENT, /* The first of a partial. */
	FROM_FRAME,    /* The first name is a variable's. */
};

struct rule {
	const char *file, *function;
	enum route_start start;
	const char *names[MOST_NAMES]; /* Attributes, or as the two constants above say. */
};

/* wrap_future() ties asyncio's future to the executor's, and is the first to add a callback to that. */
#define JOB_OF_EXECUTOR                                                                                      \
	{                                                                                                    \
		"self", "future", "_done_callbacks", FIRST_ITEM, "^destination"                              \
	}

static const struct rule rules[] = {
        {"asyncio/tasks.py", "_done_callback", FROM_FUNCTION, {"^outer"}},       /* gather() */
        {"asyncio/tasks.py", "_inner_done_callback", FROM_FUNCTION, {"^outer"}}, /* shield() */
        {"asyncio/tasks.py", "_on_completion", FROM_FUNCTION, {"^waiter"}},      /* wait() */
        {"asyncio/tasks.py",
         "_on_completion",
         FROM_FUNCTION,
         {"^done", "_getters", FIRST_ITEM}}, /* as_completed() */
        {"asyncio/tasks.py",
         "_handle_completion",
         FROM_SELF,
         {"_done", "_getters", FIRST_ITEM}},                         /* From 3.13. */
        {"asyncio/tasks.py", "_release_waiter", FROM_ARGUMENT, {0}}, /* wait_for() */
        {"/taskgroups.py", "_on_task_done", FROM_SELF, {"_parent_task"}},
        {"anyio/_backends/_asyncio.py", "task_done", FROM_FUNCTION, {"^self", "cancel_scope", "_host_task"}},
        {"concurrent/futures/thread.py", "run", FROM_FRAME, JOB_OF_EXECUTOR},
        {"asgiref/current_thread_executor.py", "run", FROM_FRAME, JOB_OF_EXECUTOR},
        {"anyio/_backends/_asyncio.py", "run", FROM_FRAME, {"future"}},
};

struct trail {
	const struct py_reader *py;
	struct await_route route;
	u64 object;    /* Where it has led; 0 once it has failed. */
	bool is_empty; /* It has ended at a deque that has nothing in it now. */
};

static bool is_of(const struct rule *rule, const struct py_code *code, bool of_frames)
{
	return (rule->start == FROM_FRAME) == of_frames && code_is(code, rule->file, rule->function);
}

static bool has_rule(const struct py_code *code, bool of_frames)
{
	for (const struct rule *rule = rules; rule < rules + COUNT(rules); rule++)
		if (is_of(rule, code, of_frames))
			return true;
	return false;
}

bool await_route_is_known(const struct py_code *code)
{
	return has_rule(code, false);
}

bool await_route_runs_jobs(const struct py_code *code)
{
	return has_rule(code, true);
}

static void step(struct trail *trail, s64 offset)
{
	if (!trail->object || trail->route.steps == MAX_ROUTE_STEPS || offset != (s16)offset) {
		trail->object = 0;
		return;
	}
	trail->route.offsets[trail->route.steps++] = (s16)offset;
	trail->object = remote_word(trail->py->memory, trail->object + (u64)offset) &
	                ~(u64)trail->py->table->walk.reference_tag;
}

static void step_to(struct trail *trail, u64 address)
{
	step(trail, (s64)(address - trail->object));
}

static void step_to_attribute(struct trail *trail, const char *name)
{
	const struct py_table *table = trail->py->table;
	struct remote *memory = trail->py->memory;
	u64 type = py_type(trail->py, trail->object);
	struct py_slot slot = py_attribute(trail->py, trail->object, name);
	s64 place = table->managed_dict >= 0 ? -table->managed_dict
	                                     : (s64)remote_word(memory, type + (u64)table->type_dict_offset);
	u64 in_dict = slot.guard - remote_word(memory, trail->object + (u64)place);
	bool has_dict =
	        slot.guard && (in_dict == (u64)table->dict_keys || in_dict == (u64)table->dict_values);

	if (!slot.value)
		trail->object = 0;
	if (has_dict)
		step(trail, place);
	/* The guard points at the array that has the slot, unless that is part of the object. */
	if (slot.guard && (has_dict || slot.guard < trail->object))
		step_to(trail, slot.guard);
	step_to(trail, slot.address);
}

static void step_to_first_item(struct trail *trail)
{
	const struct py_reader *py = trail->py;
	u64 deque = trail->object;

	if (py_is(py, deque, "list")) {
		trail->object = py_length(py, deque) ? deque : 0;
		step(trail, py->table->walk.list_items);
		step(trail, 0);
	} else if (py_is(py, deque, "collections.deque") && trail->route.steps < MAX_ROUTE_STEPS) {
		trail->route.offsets[trail->route.steps++] = STEP_INTO_DEQUE;
		trail->is_empty = !py_length(py, deque);
		trail->object = trail->is_empty
		                        ? 0
		                        : py_field(py, py_word(py, deque, 1) + 8 * py_word(py, deque, 3), 8);
	} else {
		trail->object = 0;
	}
}

static void step_into_closure(struct trail *trail, const char *name)
{
	const struct py_table *table = trail->py->table;
	int index = py_is(trail->py, trail->object, "function")
	                    ? py_closure_index(trail->py, trail->object, name)
	                    : -1;

	trail->object = index < 0 ? 0 : trail->object;
	step(trail, table->function_closure);
	step(trail, table->walk.tuple_items + 8L * index);
	step(trail, table->walk.object_size);
}

static void step_to_variable(struct trail *trail, const char *name)
{
	struct py_local local = py_frame_variable(trail->py, trail->object, name);

	trail->object = local.value ? trail->object : 0;
	step_to(trail, local.address);
	if (trail->object != local.value)
		step(trail, trail->py->table->walk.object_size);
}

static struct trail follow(const struct py_reader *py, const struct rule *rule, u64 code, u64 start)
{
	struct trail trail = {py, {.code = code}, .object = start};

	if (rule->start == FROM_SELF || rule->start == FROM_ARGUMENT)
		step(&trail, py->table->walk.object_size + 8);
	if (rule->start == FROM_ARGUMENT)
		step(&trail, py->table->walk.tuple_items);
	for (size_t i = 0; i < MOST_NAMES && rule->names[i]; i++) {
		if (!i && rule->start == FROM_FRAME)
			step_to_variable(&trail, rule->names[i]);
		else if (*rule->names[i] == CLOSURE_VARIABLE)
			step_into_closure(&trail, rule->names[i] + 1);
		else if (strcmp(rule->names[i], FIRST_ITEM) == 0)
			step_to_first_item(&trail);
		else
			step_to_attribute(&trail, rule->names[i]);
	}
	return trail;
}

static u64 function_of(const struct py_reader *py, u64 callback)
{
	return py_is(py, callback, "function") ? callback : py_word(py, callback, 0);
}

/* Two functions may have one name, and then the closure tells which rule applies. */
static struct trail follow_callback(const struct py_reader *py, const struct py_code *code, u64 callback)
{
	struct trail trail = {0};
	u64 function = function_of(py, callback);

	if (py_field(py, function, py->table->walk.function_code) != code->address)
		return trail;
	for (const struct rule *rule = rules; rule < rules + COUNT(rules) && !trail.object && !trail.is_empty;
	     rule++)
		if (is_of(rule, code, false) && (rule->start == FROM_FUNCTION) == (function == callback))
			trail = follow(py, rule, code->address, callback);
	return trail;
}

static bool add_route(struct await_route *routes, size_t count, const struct await_route *route)
{
	for (size_t i = 0; i < count; i++) {
		if (memcmp(&routes[i], route, sizeof(*route)) == 0)
			return false;
		if (!routes[i].code) {
			routes[i] = *route;
			return true;
		}
	}
	return false;
}

bool await_route_learn(struct py_asyncio *asyncio, const struct py_reader *py, const struct py_code *code,
                       u64 callback)
{
	struct trail trail = follow_callback(py, code, callback);

	return (trail.object || trail.is_empty) && add_route(asyncio->routes, MAX_AWAIT_ROUTES, &trail.route);
}

bool await_route_learn_job(struct py_asyncio *asyncio, const struct py_reader *py, const struct py_code *code,
                           u64 frame)
{
	for (const struct rule *rule = rules; rule < rules + COUNT(rules); rule++) {
		if (!is_of(rule, code, true))
			continue;

		struct trail trail = follow(py, rule, code->address, frame);

		return future_is_native(py, trail.object) &&
		       add_route(asyncio->jobs, MAX_JOB_ROUTES, &trail.route);
	}
	return false;
}

u64 await_route_follow(const struct py_reader *py, u64 callback)
{
	const struct py_layout *layout = &py->table->walk;
	u64 address = py_field(py, function_of(py, callback), layout->function_code);
	SCOPED(mem_release) char *name = py_read_text(py, py_field(py, address, layout->code_name));
	SCOPED(mem_release) char *file = py_read_text(py, py_field(py, address, layout->code_file));

	return follow_callback(py, &(struct py_code){name, file, .address = address}, callback).object;
}
