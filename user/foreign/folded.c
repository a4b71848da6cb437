#include <ctype.h>

#include "foreign/readers.h"
#include "foreign/text_lines.h"

#define LARGEST_SUM (1ULL << 39)

/* Cuts "name (place)" in two, and returns the place or NULL. Both may have brackets of their own. */
static char *split_place(char *text)
{
	size_t length = strlen(text);
	size_t depth = 0;

	for (size_t at = length; text_ends_with(text, ")") && at > 2; at--) {
		depth += text[at - 1] == ')';
		if (text[at - 1] != '(' || --depth)
			continue;
		if (text[at - 2] != ' ')
			break;
		text[at - 2] = text[length - 1] = '\0';
		return text + at;
	}
	return NULL;
}

static void read_place(struct profile *profile, char *place, struct profile_frame *frame)
{
	char *colon = strrchr(place, ':');
	u64 line = 0;
	bool has_line = colon && (text_to_uint(colon + 1, 0, UINT32_MAX, &line) || strcmp(colon, ":?") == 0);

	if (has_line)
		*colon = '\0';
	frame->line = has_line ? (u32)line : 0;
	if (stack_list_is_native_source(place)) {
		char *file = strchr(place, ' ');

		frame->file = profile_add_string(profile, file ? file + 1 : place);
		if (file)
			*file = '\0';
		frame->object = stack_list_object(profile, place);
	} else if (has_line || strpbrk(place, "/<") || text_ends_with(place, ".py")) {
		frame->kind = FRAME_PYTHON;
		frame->file = profile_add_string(profile, place);
	} else {
		frame->object = stack_list_object(profile, place);
	}
}

static u32 read_frame(struct profile *profile, char *text)
{
	struct profile_frame frame = {.kind = FRAME_NATIVE};

	if (text_ends_with(text, "_[k]")) {
		frame.kind = FRAME_KERNEL;
		text[strlen(text) - strlen("_[k]")] = '\0';
	} else if (*text == '[' && text_ends_with(text, "]")) {
		return profile_add_marker(profile, marker_of_text(text), text);
	} else {
		char *place = split_place(text);

		if (place)
			read_place(profile, place, &frame);
		if (frame.kind == FRAME_NATIVE && (strstr(text, "@0x") || text_starts_with(text, "0x")))
			frame.flags = FRAME_UNNAMED;
	}
	frame.name = profile_add_string(profile, text);
	return profile_add_frame(profile, frame);
}

/* Ours are "[process 12 name]" and "[thread 13 name]", py-spy's 'process 12:"command"' and "thread (13):
 * name". */
static bool read_owner(struct profile *profile, char *text, const char *word, u32 *id, u32 *name)
{
	bool is_ours = *text == '[';
	char *rest = text + is_ours;

	if (!text_starts_with(rest, word))
		return false;
	rest += strlen(word);

	bool in_brackets = *rest == '(';

	if (!isdigit((u8)rest[in_brackets]))
		return false;
	*id = (u32)strtoull(rest + in_brackets, &rest, 0);
	rest += strspn(rest, "): \"");
	/* Of a command line, only the program. */
	*name = profile_add_bytes(profile, rest,
	                          is_ours ? strlen(rest) - text_ends_with(rest, "]")
	                                  : strcspn(rest, in_brackets ? "" : " \""));
	return true;
}

static bool read_line(void *context, char *line)
{
	struct stack_list *list = context;
	struct profile_process process = {0};
	struct profile_thread thread = {0};
	u64 value;

	if (*line == '#')
		return true;

	const char *number = text_lines_cut_last_word(line);

	if (!number || !text_to_uint(number, 0, LARGEST_SUM - list->sum, &value))
		return false;
	for (char *frame; (frame = strsep(&line, ";"));) {
		bool is_owner = !list->depth &&
		                (read_owner(list->profile, frame, "process ", &process.pid, &process.name) ||
		                 read_owner(list->profile, frame, "thread ", &thread.tid, &thread.comm));

		if (*frame && !is_owner && list->depth <= PROFILE_MAX_DEPTH)
			stack_list_push(list, read_frame(list->profile, frame));
	}
	return stack_list_close(list, process, thread, value);
}

int folded_read(struct stack_list *list, FILE *file, const char *path, struct error *error)
{
	list->format = "folded text";
	list->knows_mode = true;

	size_t bad = text_lines_read(file, read_line, list);

	if (!list->sum)
		return FAIL(error, EINVAL,
		            "%s is not a pyebpf capture, nor folded stacks in UTF-8; make one with 'pyebpf "
		            "record'",
		            path);
	if (bad)
		return FAIL(error, EINVAL,
		            "line %zu of %s is not a folded stack: it must end in a space and a whole "
		            "number, and all must add up to under 2^39; mend it, or start it with #",
		            bad, path);
	if (list->mode == MODE_CPU)
		return 0;
	list->unit = LISTED_NANOSECONDS;
	list->sum *= NS_PER_US;
	hashmap_for(struct listed_amount, amount, &list->amounts)
		amount->value *= NS_PER_US;
	return 0;
}
