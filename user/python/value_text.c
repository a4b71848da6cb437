/* NOLINTBEGIN(misc-no-recursion): DEEPEST bounds it. */
#include "python/value_text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/text.h"
#include "bpf/contract.h"
#include "python/containers.h"
#include "python/dicts.h"
#include "python/library_values.h"

#define MOST_ITEMS 8
#define MOST_ATTRIBUTES 16
#define DEEPEST 2
#define MOST_BASES 8

struct writer {
	const struct py_reader *py;
	size_t longest_text; /* In characters; a quarter of that inside another value. */
	char *text;
};

static void put_value(struct writer *w, u64 object, int depth);

static void put_integer(struct writer *w, u64 object)
{
	struct py_integer number;
	char text[48] = {0};
	size_t at = sizeof(text) - 1;

	if (!py_read_integer(w->py, object, &number)) {
		text_append(&w->text, "<int>");
		return;
	}
	do
		text[--at] = (char)('0' + number.size % 10);
	while (number.size /= 10);
	text_append(&w->text, "%s%s", number.is_negative ? "-" : "", text + at);
}

static void put_float(struct writer *w, double value)
{
	char text[32];

	/* The fewest digits that give the same number back. */
	for (int digits = 15; digits <= 17; digits++) {
		snprintf(text, sizeof(text), "%.*g", digits, value);
		if (strtod(text, NULL) == value)
			break;
	}
	text_append(&w->text, "%s%s", text, isfinite(value) && !strpbrk(text, ".e") ? ".0" : "");
}

static void put_quoted(struct writer *w, u64 object, bool is_bytes, u64 first, size_t count)
{
	byte_vec raw = {0};
	u8 width = py_read_raw_from(w->py, object, is_bytes, first, 4 * count, &raw);
	size_t step = width == PART_BYTES ? 1 : width;
	byte_vec text = {0};

	for (size_t i = 0; width && i < MIN(raw.len / step, count); i++) {
		static const char special[] = "\n\r\t\\'";
		char escape[8];
		u32 character = 0;

		memcpy(&character, raw.items + i * step, step);

		const char *found = character && character < 0x80 ? strchr(special, (int)character) : NULL;

		if (found)
			vec_append(&text, ((char[]){'\\', "nrt\\'"[found - special]}), 2);
		else if (character < ' ' || (width == PART_BYTES && character > '~'))
			vec_append(&text, escape,
			           (size_t)snprintf(escape, sizeof(escape), "\\x%02x", character));
		else
			text_put_code_point(&text, character);
	}
	vec_push(&text, '\0');
	if (width)
		text_append(&w->text, "%s'%s'", is_bytes ? "b" : "", (const char *)text.items);
	else
		text_append(&w->text, "<unreadable>");
	vec_free(&raw);
	vec_free(&text);
}

/* A query's conditions and a path's name are at its end. */
static void put_text(struct writer *w, u64 object, bool is_bytes, int depth)
{
	size_t limit = depth ? w->longest_text / 4 : w->longest_text;
	u64 length = py_length(w->py, object);
	size_t tail = length > limit ? limit / 3 : 0;

	put_quoted(w, object, is_bytes, 0, limit - tail);
	if (length <= limit)
		return;
	text_append(&w->text, "...");
	put_quoted(w, object, is_bytes, length - tail, tail);
	text_append(&w->text, " (%" PRIu64 " long)", length);
}

enum pairing {
	ALONE,
	WITH_KEYS,
	WITH_NAMES,
};

/* Returns how many it has shown. */
static size_t put_items(struct writer *w, const py_item_vec *items, enum pairing pairing, u64 length,
                        int depth)
{
	size_t room = strlen(w->text) + w->longest_text * (pairing == WITH_NAMES ? 2 : 1);
	size_t shown = 0;

	for (; depth < DEEPEST && shown < items->len && strlen(w->text) < room; shown++) {
		SCOPED(mem_release)
		char *name = pairing == WITH_NAMES ? py_read_text(w->py, items->items[shown].key) : NULL;

		text_append(&w->text, "%s", shown ? ", " : "");
		if (pairing == WITH_KEYS)
			put_value(w, items->items[shown].key, depth + 1);
		if (pairing)
			text_append(&w->text, pairing == WITH_KEYS ? "%s: " : "%s=", name ? name : "");
		put_value(w, items->items[shown].value, depth + 1);
	}
	if (shown < length)
		text_append(&w->text, "%s... %" PRIu64 " item%s", shown ? ", " : "", length,
		            length == 1 ? "" : "s");
	return shown;
}

static void put_dict(struct writer *w, u64 object, int depth)
{
	py_item_vec items = {0};

	py_dict_items(w->py, object, depth < DEEPEST ? MOST_ITEMS : 0, &items);
	text_append(&w->text, "{");
	/* In 2.7 the first word counts deleted items too. */
	put_items(w, &items, WITH_KEYS, py_word(w->py, object, w->py->table->dict_mask >= 0), depth);
	text_append(&w->text, "}");
	vec_free(&items);
}

/* With `names`, it is a named tuple, whose caller has written the brackets. */
static bool put_collection(struct writer *w, u64 object, const char *kind, u64 names, int depth)
{
	bool is_set = text_ends_with(kind, "set");
	/* A set's first word counts deleted items too. */
	u64 length = py_word(w->py, object, is_set);
	const char *brackets = is_set ? "{}" : *kind == 'l' ? "[]" : "()";
	address_vec values = {0};
	py_item_vec items = {0};

	if (!py_items_as(w->py, object, kind, MOST_ITEMS, &values))
		return false;
	vec_for(value, &values)
		vec_push(&items, (struct py_item){py_tuple_item(w->py, names, items.len), *value});
	if (is_set && !length) {
		text_append(&w->text, "%s()", kind);
	} else if (names) {
		put_items(w, &items, WITH_NAMES, length, depth);
	} else {
		text_append(&w->text, "%c", brackets[0]);

		bool needs_comma =
		        put_items(w, &items, ALONE, length, depth) == 1 && length == 1 && *kind == 't';

		text_append(&w->text, "%s%c", needs_comma ? "," : "", brackets[1]);
	}
	vec_free(&values);
	vec_free(&items);
	return true;
}

/* Returns false unless that is the name of a built-in type whose values are known. */
static bool put_built_in(struct writer *w, u64 object, const char *kind, int depth)
{
	const struct py_reader *py = w->py;
	bool is_old = !py->table->walk.has.unicode_names;

	if (strcmp(kind, "NoneType") == 0)
		text_append(&w->text, "None");
	else if (strcmp(kind, "bool") == 0)
		text_append(&w->text, "%s",
		            py_word(py, object, 0) >> (py->table->long_is_tagged ? 3 : 0) ? "True" : "False");
	else if (is_old && strcmp(kind, "int") == 0)
		text_append(&w->text, "%" PRId64, (s64)py_word(py, object, 0));
	else if (strcmp(kind, is_old ? "long" : "int") == 0)
		put_integer(w, object);
	else if (strcmp(kind, "float") == 0 || strcmp(kind, "numpy.float64") == 0)
		put_float(w, py_float(py, object));
	else if (strcmp(kind, "str") == 0 || strcmp(kind, "bytes") == 0)
		put_text(w, object, *kind == 'b', depth);
	else if (strcmp(kind, "dict") == 0)
		put_dict(w, object, depth);
	else
		return put_collection(
		        w, object, kind,
		        *kind == 't' ? py_class_attribute(py, py_type(py, object), "_fields") : 0, depth);
	return true;
}

static bool put_as(struct writer *w, u64 object, u64 type, int depth)
{
	SCOPED(mem_release) char *kind = py_type_name(w->py, type);
	SCOPED(mem_release) char *known = library_value(w->py, object, kind);

	if (known)
		text_append(&w->text, "%.*s", (int)(2 * w->longest_text), known);
	/* A class of the program's may have a built-in's name. */
	return known || (!(py_type_flags(w->py, type) & HEAP_TYPE) && put_built_in(w, object, kind, depth));
}

/* As CLASS(VALUE), where its class is, or comes from, one whose values are known. */
static bool put_by_base(struct writer *w, u64 object, const char *class, int depth)
{
	size_t before = strlen(w->text);
	u64 type = py_type(w->py, object);

	text_append(&w->text, "%s(", class);
	for (int i = 0; type && i < MOST_BASES;
	     i++, type = py_field(w->py, type, w->py->table->walk.type_base)) {
		if (put_as(w, object, type, depth)) {
			text_append(&w->text, ")");
			return true;
		}
	}
	w->text[before] = '\0';
	return false;
}

static bool put_member_of_enum(struct writer *w, u64 object, const char *class, int depth)
{
	bool is_member = py_class_attribute(w->py, py_type(w->py, object), "_member_map_");
	SCOPED(mem_release)
	char *name = is_member ? py_read_text(w->py, py_attribute(w->py, object, "_name_").value) : NULL;

	if (!name)
		return false;
	text_append(&w->text, "<%s.%s", class, name);
	if (depth < DEEPEST) {
		text_append(&w->text, ": ");
		put_value(w, py_attribute(w->py, object, "_value_").value, depth + 1);
	}
	text_append(&w->text, ">");
	return true;
}

static void put_instance(struct writer *w, u64 object, const char *class, int depth)
{
	py_attribute_vec attributes = {0};
	size_t room = strlen(w->text) + 2 * w->longest_text;
	size_t shown = 0;

	if (!depth && py_type_flags(w->py, py_type(w->py, object)) & HEAP_TYPE)
		py_attributes(w->py, object, MOST_ATTRIBUTES + 1, &attributes);
	text_append(&w->text, "<%s", *class ? class : "unreadable");
	for (; shown < MIN(attributes.len, MOST_ATTRIBUTES) && strlen(w->text) < room; shown++) {
		text_append(&w->text, "%s%s=", shown ? ", " : " ", attributes.items[shown].name);
		put_value(w, attributes.items[shown].value, depth + 1);
	}
	text_append(&w->text, "%s>", shown < attributes.len ? ", ..." : "");
	vec_free(&attributes);
}

static void put_value(struct writer *w, u64 object, int depth)
{
	u64 type = py_type(w->py, object);
	SCOPED(mem_release) char *class = py_type_name(w->py, type);
	bool is_built_in = !(py_type_flags(w->py, type) & HEAP_TYPE) && !strchr(class, '.');

	if (is_built_in
	            ? !put_built_in(w, object, class, depth)
	            : !put_member_of_enum(w, object, class, depth) && !put_by_base(w, object, class, depth))
		put_instance(w, object, class, depth);
}

char *value_text(const struct py_reader *py, u64 object, size_t longest_text)
{
	struct writer w = {py, longest_text, mem_string("")};

	put_value(&w, object, 0);
	return w.text;
}
/* NOLINTEND(misc-no-recursion) */
