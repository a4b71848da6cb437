#include "requests/values.h"

#include <xxhash.h>

#include "known/handler.h"
#include "python/contexts.h"
#include "python/dicts.h"
#include "python/receiver.h"
#include "python/variables.h"

void values_free(struct values *values)
{
	for (size_t i = 0; i < MAX_SPLITS; i++)
		hashmap_free(&values->splits[i].values);
}

static const struct py_code *code_of_frame(const struct suspended *reader, const struct chain_link *link)
{
	u16 kind = link->entry.python.kind;

	return kind <= PY_FRAME_IDLE || kind == PY_AWAITING ? suspended_code(reader, link) : NULL;
}

static char *read_variable(struct split_state *split, const struct value_path *path, struct suspended *reader,
                           const struct chain_copy *chain)
{
	char *text = NULL;

	for (size_t i = 0; i < chain->links.len && !text; i++) {
		const struct chain_link *link = &chain->links.items[i];

		if (!code_is_called(code_of_frame(reader, link), path->function))
			continue;
		split->has_met_function = true;
		text = value_path_follow(&reader->py, path,
		                         py_frame_local(&reader->py, link->frame, path->steps->name),
		                         &split->progress);
	}
	return text;
}

static u32 keep_value(struct split_state *split, struct profile *profile, const char *text)
{
	u64 hash = XXH3_64bits(text, strlen(text));

	if (!split->values.key_size)
		split->values = HASHMAP(u64, bool);
	if (split->values.len == MOST_VALUES && !hashmap_find(&split->values, &hash))
		return profile_add_string(profile, OTHER_VALUES);
	hashmap_put(&split->values, &hash);
	return profile_add_string(profile, *text ? text : "\"\"");
}

void values_read(struct values *values, struct suspended *reader, const struct chain_copy *chain, u64 context,
                 bool is_task, struct finding *finding)
{
	const struct py_reader *py = &reader->py;

	for (size_t i = 0; i < values->options->split_count; i++) {
		const struct value_path *path = &values->options->splits[i];
		struct split_state *split = &values->splits[i];
		SCOPED(mem_release)
		char *text =
		        *path->function
		                ? read_variable(split, path, reader, chain)
		                : value_path_follow(py, path, context_value(py, context, path->steps->name),
		                                    &split->progress);

		finding->values[i] = text ? keep_value(split, reader->resolver->profile, text) : 0;
		finding->inherited |= (u64)(text && !*path->function && !is_task) << i;
	}

	struct py_span span = values->options->trace_ids
	                              ? tracers_current_span(py, context, &values->native_span)
	                              : (struct py_span){0};

	finding->trace = (struct trace_ids){(u64)(span.trace >> 64), (u64)span.trace, span.span};
	values->has_met_trace |= span.trace != 0;
}

/* Finding a class's file takes milliseconds. */
static u32 endpoint_of_class(struct suspended *reader, struct server *server, u64 class)
{
	const struct py_reader *py = &reader->py;
	const struct code_role *known = hashmap_find(&server->codes, &class);

	if (known)
		return known->endpoint;

	SCOPED(mem_release)
	char *name = py_read_text(py, py_field(py, class, py->table->walk.type_name_object));
	u32 line = 0;
	SCOPED(mem_release)
	char *file =
	        name ? receiver_class_file(py, reader->runtime->walk.interpreters, class, name, &line) : NULL;
	u32 endpoint = file ? handler_endpoint_named(reader->resolver->profile, name, file, line) : 0;

	if (endpoint)
		ledger_learn_role(server, class, (struct code_role){.endpoint = endpoint});
	return endpoint;
}

static u32 endpoint_of_view(struct suspended *reader, struct server *server, u64 view)
{
	const struct py_reader *py = &reader->py;
	/* as_view() leaves the class on the function that it makes. */
	u64 class = py_attribute(py, view, "view_class").value;

	class = class ? class : py_attribute(py, view, "cls").value;
	if (class)
		return endpoint_of_class(reader, server, class);
	/* A decorator's function has the code of the decorator. */
	if (!py_is(py, view, "function") || py_attribute(py, view, "__wrapped__").value)
		return 0;

	u64 code = py_field(py, view, py->table->walk.function_code);
	SCOPED(mem_release) char *name = py_read_text(py, py_field(py, code, py->table->walk.code_name));
	SCOPED(mem_release) char *file = py_read_text(py, py_field(py, code, py->table->walk.code_file));

	return name && file ? handler_endpoint_named(reader->resolver->profile, name, file,
	                                             (u32)py_field(py, code, py->table->walk.code_first_line))
	                    : 0;
}

u32 values_hidden_handler(struct suspended *reader, struct server *server, const struct chain_copy *chain)
{
	const struct py_reader *py = &reader->py;

	vec_for(link, &chain->links) {
		const struct py_code *code = code_of_frame(reader, link);

		if (!code || !code->name || !code->file)
			continue;
		if (known_function_is(code->file, code->name, KNOWN_HOLDS_HANDLER))
			return endpoint_of_view(reader, server, py_frame_local(py, link->frame, "callback"));
		if (known_function_is(code->file, code->name, KNOWN_HAS_ENDPOINT))
			return endpoint_of_view(
			        reader, server,
			        py_attribute(py, py_frame_local(py, link->frame, "self"), "endpoint").value);
	}
	return 0;
}

bool values_are_whole(const struct values *values, const struct finding *finding)
{
	for (size_t i = 0; i < values->options->split_count; i++)
		if (!finding->values[i])
			return false;
	/* A handler that runs without a span, in a process that has shown none, will not get one. */
	return !values->options->trace_ids || trace_is_known(&finding->trace) ||
	       (finding->rank && !values->has_met_trace && values->options->split_count);
}

static char *explain(const struct value_path *path, const struct split_state *split)
{
	const struct path_progress *progress = &split->progress;
	SCOPED(mem_release) char *type = text_printable(progress->type, strlen(progress->type));

	if (!progress->steps && !*path->function)
		return mem_string(
		        "none had that context variable; give the name that ContextVar() was given");
	if (!progress->steps && !split->has_met_function)
		return mem_string("none was seen in that function; name one that runs for most of a request");
	if (!progress->steps)
		return mem_string(
		        "the function had no such variable; 'pyebpf dump --locals' lists those that it has");
	if (progress->steps == path->count)
		return mem_format("it leads to a %s; add steps to a string or a number", type);
	return mem_format("a %s has no %s '%s'; a property cannot be read, so name what it is computed from",
	                  type, path->steps[progress->steps].is_key ? "item" : "attribute",
	                  path->steps[progress->steps].name);
}

void values_warn(const struct values *values)
{
	for (size_t i = 0; i < values->options->split_count; i++) {
		SCOPED(mem_release) char *why = explain(&values->options->splits[i], &values->splits[i]);

		if (!values->splits[i].values.len)
			notice("warning: no request has a value for --split-by %s: %s",
			       values->options->splits[i].text, why);
	}
	if (values->options->trace_ids && !values->has_met_trace)
		notice("warning: no request has a trace id; --trace-ids needs a current span of "
		       "OpenTelemetry's SDK or "
		       "of ddtrace");
}
