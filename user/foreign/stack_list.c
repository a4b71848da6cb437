#include "foreign/stack_list.h"

#include "base/text.h"

void stack_list_free(struct stack_list *list)
{
	hashmap_free(&list->amounts);
}

bool stack_list_is_native_source(const char *path)
{
	static const char *const patterns[] = {"*.[chS]", "*.cc",  "*.[ch]pp", "*.cxx",
	                                       "*.rs",    "*.inc", "*.go",     NULL};

	return text_matches_any(path, patterns);
}

u32 stack_list_object(struct profile *profile, const char *path)
{
	static const char *const libc[] = {"libc.so*", "libc-*",   "libm.so*", "libpthread*",
	                                   "ld-*",     "\\[vdso]", NULL};
	static const char *const python[] = {"python*", "libpython*", NULL};
	u32 role = text_matches_any(text_basename(path), libc)     ? OBJECT_LIBC
	           : text_matches_any(text_basename(path), python) ? OBJECT_INTERPRETER
	                                                           : OBJECT_OTHER;

	return profile_add_object(
	        profile, (struct profile_object){.path = profile_add_string(profile, path), .role = role});
}

u32 stack_list_frame(struct profile *profile, struct listed_frame listed)
{
	static const char *const python[] = {"*.py", "*.pyx", "<*", NULL};
	struct profile_frame frame = {
	        .kind = FRAME_NATIVE, .line = listed.line, .first_line = listed.first_line};
	bool is_source = listed.line || text_matches_any(listed.file, python) ||
	                 stack_list_is_native_source(listed.file);
	const char *object = *listed.object || is_source ? listed.object : listed.file;
	bool is_kernel = text_ends_with(listed.name, "_[k]");

	if (!is_source && *listed.name == '[' && text_ends_with(listed.name, "]"))
		return profile_add_marker(profile, marker_of_text(listed.name), listed.name);
	frame.name = profile_add_bytes(profile, listed.name,
	                               strlen(listed.name) - (is_kernel ? strlen("_[k]") : 0));
	frame.file = is_source ? profile_add_string(profile, listed.file) : 0;
	if (is_kernel || text_starts_with(object, "[kernel"))
		frame.kind = FRAME_KERNEL;
	else if (is_source && !stack_list_is_native_source(listed.file))
		frame.kind = FRAME_PYTHON;
	else if (*object)
		frame.object = stack_list_object(profile, object);
	if (frame.kind == FRAME_NATIVE && (strstr(listed.name, "@0x") || text_starts_with(listed.name, "0x")))
		frame.flags = FRAME_UNNAMED;
	return profile_add_frame(profile, frame);
}

/* Our own files say by their markers what a thread waited for, and so in which mode they are. */
static void note_marker(struct stack_list *list, enum marker_kind marker)
{
	struct listed_stack *open = &list->open;

	if (marker == MARKER_GIL_HOLDER || marker == MARKER_GIL_WAIT)
		open->state = STATE_GIL_WAIT;
	else if (!open->state && (marker == MARKER_SLEEPING || marker == MARKER_RUNNABLE))
		open->state = marker == MARKER_SLEEPING ? STATE_SLEEPING : STATE_RUNNABLE;
	if (marker == MARKER_GIL_HOLDER || marker == MARKER_WOKEN_BY)
		open->role = marker == MARKER_GIL_HOLDER ? ROLE_GIL_HOLDER : ROLE_WAKER;
	if (marker == MARKER_GIL_HOLDER)
		list->mode = MODE_GIL_WAIT;
	if (open->state && list->mode == MODE_CPU)
		list->mode = MODE_WALL;
	list->knows_mode |= open->state != STATE_RUNNING;
	list->knows_states |= open->state != STATE_RUNNING;
}

void stack_list_push(struct stack_list *list, u32 frame)
{
	struct profile *profile = list->profile;
	u32 *stack = list->open.role ? &list->open.related : &list->open.stack;

	list->knows_states |= profile->frames.items[frame].kind == FRAME_KERNEL;
	if (!list->open.role) {
		note_marker(list, profile->frames.items[frame].marker);
		if (list->open.role)
			return;
	}
	if (++list->depth <= PROFILE_MAX_DEPTH)
		*stack = profile_add_stack(profile, *stack, frame);
	else if (list->depth == PROFILE_MAX_DEPTH + 1)
		*stack = profile_add_stack(profile, profile->stacks.items[*stack].caller,
		                           profile_add_marker(profile, MARKER_TRUNCATED, NULL));
}

bool stack_list_close(struct stack_list *list, struct profile_process process, struct profile_thread thread,
                      u64 value)
{
	struct profile *profile = list->profile;
	struct listed_stack stack = list->open;

	list->open = (struct listed_stack){0};
	list->depth = 0;
	if (!value || value > LISTED_LARGEST_SUM - list->sum)
		return !value;
	if (!stack.stack && !stack.role)
		stack.stack =
		        profile_add_stack(profile, 0, profile_add_marker(profile, MARKER_NO_PYTHON, NULL));
	thread.process = profile_add_process(profile, process);
	stack.thread = profile_add_thread(profile, thread);

	struct listed_amount *amount = hashmap_put(&list->amounts, &stack);

	amount->value += value;
	amount->count++;
	list->sum += value;
	return true;
}

u64 stack_list_set_unit(struct stack_list *list, const char *name)
{
	static const struct {
		const char *name;
		enum listed_unit unit;
		u64 size;
	} units[] = {{"nanoseconds", LISTED_NANOSECONDS, 1},
	             {"microseconds", LISTED_NANOSECONDS, NS_PER_US},
	             {"milliseconds", LISTED_NANOSECONDS, NS_PER_MS},
	             {"seconds", LISTED_NANOSECONDS, NS_PER_S},
	             {"bytes", LISTED_BYTES, 1},
	             {"count", LISTED_EVENTS, 1},
	             {"none", LISTED_SAMPLES, 1}};

	for (size_t i = 0; i < COUNT(units); i++) {
		if (strcmp(name, units[i].name) == 0) {
			list->unit = units[i].unit;
			return units[i].size;
		}
	}
	return 0;
}
