#include "python/value_path.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "python/containers.h"
#include "python/dicts.h"

#define MOST_KEYS 256

static bool take_name(struct path_step *step, const char *start, size_t length)
{
	snprintf(step->name, sizeof(step->name), "%.*s", (int)length, start);
	for (size_t i = 0; i < length; i++)
		if ((u8)start[i] < ' ' || (u8)start[i] > '~')
			return false;
	return length && length < sizeof(step->name);
}

/* Returns the rest of the text, or NULL. */
static const char *parse_key(const char *at, struct path_step *step)
{
	bool is_quoted = *at == '\'' || *at == '"';
	const char *end = is_quoted ? strchr(at + 1, *at) : strchr(at, ']');

	if (!end || end[is_quoted] != ']' || !take_name(step, at + is_quoted, (size_t)(end - at) - is_quoted))
		return NULL;
	step->is_key = true;
	step->is_number = !is_quoted && text_to_uint(step->name, 0, INT32_MAX, &(u64){0});
	return end + is_quoted + 1;
}

/* The last name, as one that Pyroscope takes for a label, and that is not among our own. */
static void choose_label(struct value_path *path)
{
	static const char *const taken[] = {
	        "pid",      "tid",     "process",       "script", "thread",   "container",
	        "state",    "gil",     "wait",          "peer",   "endpoint", "service_name",
	        "trace_id", "span_id", "latency_class", "[0-9]*", "__*",      NULL};
	const struct path_step *step = &path->steps[path->count - 1];

	while (step->is_number)
		step--;
	snprintf(path->label, sizeof(path->label), "%s%s", text_matches_any(step->name, taken) ? "by_" : "",
	         step->name);
	for (char *at = path->label; *at; at++)
		if (!isalnum((u8)*at))
			*at = '_';
}

int value_path_parse(const char *text, struct value_path *path, struct error *error)
{
	const char *colon = memrchr(text, ':', strcspn(text, "["));
	size_t length = colon ? (size_t)(colon - text) : 0;

	*path = (struct value_path){.text = text};
	if (!length || length >= sizeof(path->function))
		return FAIL(error, EINVAL, "names no function");
	if (!text_starts_with(text, "context:"))
		memcpy(path->function, text, length);
	for (const char *at = colon; *at; path->count++) {
		if (path->count == PATH_MAX_STEPS)
			return FAIL(error, EINVAL, "has more than %d steps", PATH_MAX_STEPS);

		struct path_step *step = &path->steps[path->count];
		size_t name = strcspn(at + 1, ".[]() ");

		if (*at == '[' && path->count)
			at = parse_key(at + 1, step);
		else
			at = (at == colon || *at == '.') && take_name(step, at + 1, name) ? at + 1 + name
			                                                                  : NULL;
		if (!at)
			return FAIL(error, EINVAL,
			            "has a step that is not .name or [key], of 1 to %d ASCII characters; "
			            "nothing can be "
			            "called",
			            PATH_MAX_NAME - 1);
	}
	choose_label(path);
	return 0;
}

static bool is_number(const struct py_reader *py, u64 object, u64 number)
{
	struct py_integer read;

	return py_is(py, object, "int") && py_read_integer(py, object, &read) && !read.is_negative &&
	       read.size == number;
}

static u64 item_at(const struct py_reader *py, u64 object, u64 index)
{
	py_item_vec pairs = {0};
	address_vec items = {0};
	u64 found = 0;

	if (py_is_instance(py, object, "dict"))
		py_dict_items(py, object, MOST_KEYS, &pairs);
	else if (py_is_instance(py, object, "tuple"))
		found = py_tuple_item(py, object, index);
	else if (py_is_instance(py, object, "list") && index < MOST_KEYS &&
	         py_items_as(py, object, "list", index + 1, &items) && index < items.len)
		found = items.items[index];
	vec_for(pair, &pairs)
		found = is_number(py, pair->key, index) ? pair->value : found;
	vec_free(&pairs);
	vec_free(&items);
	return found;
}

static u64 take_step(const struct py_reader *py, u64 object, const struct path_step *step)
{
	if (step->is_number)
		return item_at(py, object, strtoull(step->name, NULL, 10));
	if (step->is_key)
		return py_is_instance(py, object, "dict") ? py_dict_find(py, object, step->name) : 0;
	return py_attribute(py, object, step->name).value;
}

static char *text_of(const struct py_reader *py, u64 object)
{
	struct py_integer number;
	byte_vec raw = {0};

	if (py_is_instance(py, object, "int"))
		return py_read_integer(py, object, &number) && number.size <= UINT64_MAX
		               ? mem_format("%s%" PRIu64, number.is_negative ? "-" : "", (u64)number.size)
		               : NULL;
	if (py_is_instance(py, object, "float"))
		return mem_format("%.15g", py_float(py, object));
	if (!py_is_instance(py, object, "str"))
		return NULL;

	u8 width = py_read_raw(py, object, false, 4UL * PATH_MAX_TEXT, &raw);
	char *text = width ? py_decode(raw.items, MIN(raw.len, (size_t)width * PATH_MAX_TEXT), width) : NULL;

	if (text && py_length(py, object) > PATH_MAX_TEXT)
		text_append(&text, "...");
	vec_free(&raw);
	return text;
}

char *value_path_follow(const struct py_reader *py, const struct value_path *path, u64 value,
                        struct path_progress *progress)
{
	size_t done = 1;

	if (!value)
		return NULL;
	for (u64 next; done < path->count && (next = take_step(py, value, &path->steps[done])); done++)
		value = next;
	if (done > progress->steps) {
		SCOPED(mem_release) char *type = py_type_name(py, py_type(py, value));

		progress->steps = done;
		snprintf(progress->type, sizeof(progress->type), "%s", type);
	}
	return done == path->count ? text_of(py, value) : NULL;
}

static bool ends_at(const char *text, const char *end, char separator)
{
	size_t spare = strlen(text) - strlen(end);

	return text_ends_with(text, end) && (!spare || text[spare - 1] == separator);
}

bool code_is_called(const struct py_code *code, const char *wanted)
{
	const char *colon = strrchr(wanted, ':');
	const char *name = colon ? colon + 1 : wanted;

	/* Before 3.11 a function's name has no class, and a user may put a module before it. */
	if (!code || !code->name || !code->file ||
	    !(ends_at(code->name, name, '.') || ends_at(name, code->name, '.')))
		return false;
	if (!colon)
		return true;

	SCOPED(mem_release) char *file = mem_copy(wanted, (size_t)(colon - wanted));
	SCOPED(mem_release) char *module = mem_format("%s.py", file);

	for (char *dot = module; (dot = strchr(dot, '.')) != strrchr(module, '.');)
		*dot = '/';
	return ends_at(code->file, file, '/') || ends_at(code->file, module, '/');
}
