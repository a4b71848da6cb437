#include "python/tracers.h"

#include "base/text.h"
#include "python/containers.h"
#include "python/contexts.h"
#include "python/dicts.h"

#define MOST_KEYS 16
#define NATIVE_WORDS 96

static struct py_span span_of(const struct py_reader *py, u64 trace_id, u64 span_id)
{
	struct py_integer trace;
	struct py_integer span;

	return py_is(py, trace_id, "int") && py_is(py, span_id, "int") &&
	                       py_read_integer(py, trace_id, &trace) && py_read_integer(py, span_id, &span)
	               ? (struct py_span){trace.size, (u64)span.size}
	               : (struct py_span){0};
}

/* Its variable holds a dict, in which the span's key ends in a random number. A SpanContext is a tuple. */
static struct py_span of_opentelemetry(const struct py_reader *py, u64 values)
{
	py_item_vec items = {0};
	u64 ids = 0;

	if (py_is_instance(py, values, "dict"))
		py_dict_items(py, values, MOST_KEYS, &items);
	vec_for(item, &items) {
		SCOPED(mem_release) char *key = py_read_text(py, item->key);

		if (key && text_starts_with(key, "current-span"))
			ids = py_attribute(py, item->value, "_context").value;
	}
	vec_free(&items);
	return py_is_instance(py, ids, "tuple")
	               ? span_of(py, py_tuple_item(py, ids, 0), py_tuple_item(py, ids, 1))
	               : (struct py_span){0};
}

/* No address, length or flag is so large. */
static bool is_random(u64 word)
{
	return word >> 48 && ~word >> 48;
}

static bool has_words(const u64 *all, const u64 *wanted, size_t count)
{
	bool found = false;

	for (size_t i = 0; i + count <= NATIVE_WORDS; i++)
		found |= memcmp(all + i, wanted, count * sizeof(*all)) == 0;
	return found;
}

static bool read_words(const struct py_reader *py, u64 object, u64 words[NATIVE_WORDS])
{
	u64 size = py_field(py, py_type(py, object), py->table->type_basic_size);

	memset(words, 0, NATIVE_WORDS * sizeof(*words));
	return object && remote_read(py->memory, object, words, MIN(size, NATIVE_WORDS * sizeof(*words)));
}

/* Rust lays the struct out as it likes. But a span's Context has the same ids, and no other random word. */
static void learn_layout(const struct py_reader *py, u64 span, const u64 *own, struct native_span *native)
{
	struct native_span found = {.type = py_type(py, span)};
	u64 context[NATIVE_WORDS];
	size_t shared = 0;

	if (!read_words(py, py_attribute(py, span, "_context").value, context))
		return;
	for (size_t i = 0; i + 1 < NATIVE_WORDS; i++) {
		if (!is_random(own[i]) || !has_words(context, own + i, 1))
			continue;
		shared++;
		if (!found.trace && is_random(own[i + 1]) && has_words(context, own + i, 2) && i % 2 == 0)
			found.trace = i++;
		else
			found.span = i;
	}
	if (shared == 2 && found.trace && found.span)
		*native = found;
}

static struct py_span of_ddtrace(const struct py_reader *py, u64 span, struct native_span *native)
{
	u64 words[NATIVE_WORDS];

	if (!py_is(py, span, "Span"))
		return (struct py_span){0};

	struct py_span plain = span_of(py, py_attribute(py, span, "trace_id").value,
	                               py_attribute(py, span, "span_id").value);

	if (plain.trace || !read_words(py, span, words))
		return plain;
	if (native->type != py_type(py, span))
		learn_layout(py, span, words, native);
	return native->type == py_type(py, span)
	               ? (struct py_span){(unsigned __int128)words[native->trace + 1] << 64 |
	                                          words[native->trace],
	                                  words[native->span]}
	               : plain;
}

struct py_span tracers_current_span(const struct py_reader *py, u64 context, struct native_span *native)
{
	struct py_span found = of_opentelemetry(py, context_value(py, context, "current_context"));

	return found.trace ? found : of_ddtrace(py, context_value(py, context, "datadog_contextvar"), native);
}
