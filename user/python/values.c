#include "python/values.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/text.h"
#include "python/variables.h"

#define LONGEST_TEXT 200 /* In characters; a quarter of that inside a container. */
#define LONGEST_VALUE 300
#define MOST_ITEMS 8
#define DEEPEST 2
#define DIGIT_BITS 30
#define MOST_DIGITS 4

static void put_value(const struct py_reader *py, u64 object, int depth, char **out);

static void put_integer(const struct py_reader *py, u64 object, char **out)
{
	s64 size = (s64)py_word(py, object, 0);
	bool is_negative = py->table->long_is_tagged ? (size & 3) == 2 : size < 0;
	u64 count = py->table->long_is_tagged ? (u64)size >> 3 : is_negative ? -(u64)size : (u64)size;
	u32 digits[MOST_DIGITS];
	unsigned __int128 value = 0;
	char text[48] = {0};
	size_t at = sizeof(text) - 1;

	if (count > MOST_DIGITS ||
	    !remote_read(py->memory, object + (u64)py->table->walk.object_size + 8, digits, 4 * count)) {
		text_append(out, "<int>");
		return;
	}
	while (count--)
		value = value << DIGIT_BITS | digits[count];
	do
		text[--at] = (char)('0' + value % 10);
	while (value /= 10);
	text_append(out, "%s%s", is_negative ? "-" : "", text + at);
}

static void put_float(u64 bits, char **out)
{
	double value;
	char text[32];

	memcpy(&value, &bits, sizeof(value));
	/* The fewest digits that give the same number back. */
	for (int digits = 15; digits <= 17; digits++) {
		snprintf(text, sizeof(text), "%.*g", digits, value);
		if (strtod(text, NULL) == value)
			break;
	}
	text_append(out, "%s%s", text, isfinite(value) && !strpbrk(text, ".e") ? ".0" : "");
}

static void put_text(const struct py_reader *py, u64 object, bool is_bytes, int depth, char **out)
{
	size_t limit = depth ? LONGEST_TEXT / 4 : LONGEST_TEXT;
	u64 length = py_word(py, object, 0);
	byte_vec raw = {0};
	u8 width = py_read_raw(py, object, is_bytes, 4 * limit, &raw);
	size_t step = width == PART_BYTES ? 1 : width;
	byte_vec text = {0};

	for (size_t i = 0; width && i < MIN(raw.len / step, limit); i++) {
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
		text_append(out, "%s'%s'", is_bytes ? "b" : "", (const char *)text.items);
	else
		text_append(out, "<unreadable>");
	if (width && length > limit)
		text_append(out, "... (%" PRIu64 " long)", length);
	vec_free(&raw);
	vec_free(&text);
}

/* A dict's items are its keys and values in turn. NOLINTNEXTLINE(misc-no-recursion): DEEPEST bounds it. */
static void put_items(const struct py_reader *py, const address_vec *items, size_t per_item, u64 length,
                      const char *brackets, int depth, char **out)
{
	size_t shown = 0;

	text_append(out, "%c", brackets[0]);
	for (; depth < DEEPEST && shown < MIN(items->len / per_item, MOST_ITEMS) &&
	       strlen(*out) < LONGEST_VALUE;
	     shown++) {
		for (size_t i = 0; i < per_item; i++) {
			text_append(out, "%s", i ? ": " : shown ? ", " : "");
			put_value(py, items->items[shown * per_item + i], depth + 1, out);
		}
	}
	if (shown < length)
		text_append(out, "%s... %" PRIu64 " item%s", shown ? ", " : "", length,
		            length == 1 ? "" : "s");
	text_append(out, "%s%c", shown == 1 && length == 1 && *brackets == '(' ? "," : "", brackets[1]);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static bool put_container(const struct py_reader *py, u64 object, const char *type, int depth, char **out)
{
	bool is_dict = strcmp(type, "dict") == 0;
	bool is_set = text_ends_with(type, "set");
	/* A set's first word counts deleted items too, as does a dict's in 2.7. */
	u64 length = py_word(py, object, is_set || (is_dict && py->table->dict_mask >= 0));
	address_vec items = {0};
	py_item_vec pairs = {0};

	if (!is_dict && !py_items(py, object, MOST_ITEMS, &items))
		return false;
	if (is_dict && depth < DEEPEST)
		py_dict_items(py, object, &pairs);
	for (size_t i = 0; i < MIN(pairs.len, MOST_ITEMS); i++)
		vec_append(&items, ((u64[]){pairs.items[i].key, pairs.items[i].value}), 2);
	if (is_set && !length)
		text_append(out, "%s()", type);
	else
		put_items(py, &items, 1 + is_dict, length,
		          is_dict || is_set ? "{}"
		          : *type == 'l'    ? "[]"
		                            : "()",
		          depth, out);
	vec_free(&items);
	vec_free(&pairs);
	return true;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void put_value(const struct py_reader *py, u64 object, int depth, char **out)
{
	const struct py_layout *layout = &py->table->walk;
	u64 type = remote_word(py->memory, object + (u64)layout->object_type);
	/* Py_TPFLAGS_HEAPTYPE: a class of the program's may have a built-in's name. */
	bool is_built_in = !(remote_word(py->memory, type + (u64)py->table->type_flags) & 1 << 9);
	bool is_old = !layout->has.unicode_names;
	char name[80] = {0};

	remote_read_some(py->memory, remote_word(py->memory, type + (u64)layout->type_name), name,
	                 sizeof(name) - 1);

	const char *known = is_built_in ? name : "";

	if (strcmp(known, "NoneType") == 0)
		text_append(out, "None");
	else if (strcmp(known, "bool") == 0)
		text_append(out, "%s",
		            py_word(py, object, 0) >> (py->table->long_is_tagged ? 3 : 0) ? "True" : "False");
	else if (is_old && strcmp(known, "int") == 0)
		text_append(out, "%" PRId64, (s64)py_word(py, object, 0));
	else if (strcmp(known, is_old ? "long" : "int") == 0)
		put_integer(py, object, out);
	else if (strcmp(known, "float") == 0)
		put_float(py_word(py, object, 0), out);
	else if (strcmp(known, "str") == 0 || strcmp(known, "bytes") == 0)
		put_text(py, object, *known == 'b', depth, out);
	else if (!is_built_in || !put_container(py, object, name, depth, out))
		text_append(out, "<%s>", *name ? name : "unreadable");
}

static char *printable(const char *text)
{
	return text_printable(text, strlen(text));
}

void stack_values_add(stack_values *stack, const struct py_reader *py, const struct py_code *code, u64 frame)
{
	struct frame_values added = {printable(code->file ? code->file : ""), code->first_line, {0}};
	py_local_vec locals = {0};

	py_frame_locals(py, frame, &locals);
	vec_for(local, &locals) {
		SCOPED(mem_release) char *name = py_read_text(py, local->name);
		SCOPED(mem_release) char *text = mem_string("");

		put_value(py, local->value, 0, &text);
		vec_push(&added.values, (struct py_value){printable(name ? name : "?"), printable(text),
		                                          local->is_argument});
	}
	vec_push(stack, added);
	vec_free(&locals);
}

void stack_values_cut(stack_values *stack, size_t count)
{
	for (; stack->len > count; stack->len--) {
		struct frame_values *frame = &vec_last(stack);

		vec_for(value, &frame->values) {
			free(value->name);
			free(value->text);
		}
		vec_free(&frame->values);
		free(frame->file);
	}
	if (!count)
		vec_free(stack);
}
