#include "reading/tidy.h"

#include "base/text.h"
#include "known/code.h"
#include "reading/native_names.h"
#include "reading/origin.h"

void tidier_free(struct tidier *t)
{
	vec_free(&t->imports);
	vec_free(&t->names);
	inheritors_free(&t->inheritors);
	vec_free(&t->frames);
	hashmap_free(&t->done);
}

static bool is_at(const struct tidier *t, size_t at, enum trait trait)
{
	return known_is(t->profile, t->frames.items[at], trait);
}

static const struct profile_frame *frame_at(const struct tidier *t, size_t at)
{
	return &t->profile->frames.items[t->frames.items[at]];
}

/* The position of the first frame that the thread's own process has run. Sets the role. */
static size_t after_fork(struct tidier *t)
{
	size_t start = 0;
	bool forked = false;

	t->role = PROCESS_PLAIN;
	for (size_t at = 0; at < t->frames.len; at++) {
		bool forks = is_at(t, at, KNOWN_FORKS);
		bool is_worker = !forks && is_at(t, at, KNOWN_WORKER);

		if (is_worker && forked)
			start = at;
		if (is_worker || forks || is_at(t, at, KNOWN_MASTER))
			t->role = MAX(t->role, is_worker ? PROCESS_WORKER : PROCESS_MASTER);
		forked = forks || (forked && !is_worker);
	}
	return start;
}

/* What the import before `at` loads: a module's frame or an extension's PyInit. 0 while it is still sought.
 */
static u32 imported(struct tidier *t, size_t at, size_t end)
{
	for (; at < end && !is_at(t, at, KNOWN_IMPORT); at++) {
		const char *name = profile_string(t->profile, frame_at(t, at)->name);

		if (strcmp(name, "<module>") == 0 || text_starts_with(name, "PyInit_"))
			return t->frames.items[at];
	}
	return 0;
}

static u32 import_frame(struct tidier *t, u32 module, u32 notes)
{
	struct profile *profile = t->profile;

	vec_cover(&t->imports, module);
	if (t->imports.items[module])
		return t->imports.items[module];

	const struct profile_frame *frame = &profile->frames.items[module];
	SCOPED(mem_release)
	char *name = frame->kind == FRAME_PYTHON ? origin_module(profile_string(profile, frame->file))
	             : module ? mem_string(profile_string(profile, frame->name) + strlen("PyInit_"))
	                      : mem_string("machinery");
	SCOPED(mem_release) char *text = mem_format("import %s", name);

	return t->imports.items[module] = profile_add_frame(
	               profile,
	               (struct profile_frame){.kind = FRAME_PYTHON,
	                                      .name = profile_add_string(profile, text),
	                                      .file = profile_add_string(profile, "<frozen importlib>"),
	                                      .flags = notes & (NOTE_ORIGIN | NOTE_HIDDEN)});
}

/* The position of importlib's last frame in the run that starts at `at`. */
static size_t end_of_import(struct tidier *t, size_t at, size_t end)
{
	size_t last = at;

	for (; at < end; at++) {
		if (is_at(t, at, KNOWN_IMPORT))
			last = at;
		else if (frame_at(t, at)->kind != FRAME_NATIVE ||
		         t->profile->objects.items[frame_at(t, at)->object].role == OBJECT_OTHER)
			break;
	}
	return last;
}

/* The marker of start-up or exit, if the stack is in either before any Python runs, and where it goes. */
static u32 phase_of(struct tidier *t, size_t begin, size_t end, size_t *place)
{
	*place = end;
	for (size_t at = begin; at < end && frame_at(t, at)->kind != FRAME_PYTHON; at++) {
		bool is_exit = is_at(t, at, KNOWN_EXIT);
		bool is_phase = is_exit || is_at(t, at, KNOWN_START_UP);

		if (is_phase || frame_at(t, at)->kind == FRAME_MARKER)
			*place = MIN(*place, at);
		if (is_phase)
			return profile_add_marker(t->profile, MARKER_NO_PYTHON,
			                          is_exit ? "[interpreter exit]" : "[interpreter start-up]");
	}
	return 0;
}

/* Captures of the first release name each task that asyncio numbered. */
static u32 without_task_number(struct profile *profile, u32 id)
{
	static const char start[] = "[task Task-";
	const char *text = profile_string(profile, profile->frames.items[id].name);

	if (profile->frames.items[id].marker != MARKER_TASK || !text_starts_with(text, start))
		return id;
	text += strlen(start);
	return strcmp(text + strspn(text, "0123456789"), "]") == 0
	               ? profile_add_marker(profile, MARKER_TASK, DEFAULT_TASK)
	               : id;
}

static u32 rewrite(struct tidier *t, bool is_python)
{
	struct profile *profile = t->profile;
	size_t start = after_fork(t);
	size_t end = t->frames.len;
	size_t place = 0;
	u32 phase = is_python ? phase_of(t, start, end, &place) : 0;
	u32 stack =
	        start ? profile_add_stack(profile, 0, profile_add_marker(profile, MARKER_OTHER, TIDY_FORKED))
	              : 0;

	for (size_t at = start; at < end; at++) {
		u32 frame = t->frames.items[at];

		if (phase && at == place)
			stack = profile_add_stack(profile, stack, phase);
		if (t->folds && is_at(t, at, KNOWN_IMPORT)) {
			at = end_of_import(t, at, end);
			frame = import_frame(t, imported(t, at + 1, end), frame_at(t, at)->flags);
		}
		stack = profile_add_stack(profile, stack, without_task_number(profile, frame));
	}
	return stack;
}

u32 tidy_stack(struct tidier *t, u32 stack, bool is_python, u32 labels)
{
	struct tidied {
		u32 stack;
		enum process_role role;
	};

	bool awaits_lock = strcmp(profile_string(t->profile, profile_label(t->profile, labels, LABEL_WAIT)),
	                          "lock") == 0;

	if (!t->done.key_size)
		t->done = HASHMAP(u32[2], struct tidied);

	struct tidied *done = hashmap_put(&t->done, (u32[]){stack, is_python + 2U * awaits_lock});

	if (stack && !done->stack) {
		profile_unfold(t->profile, stack, &t->frames);
		native_names_apply(&t->names, t->profile, &t->frames);
		inheritors_insert(&t->inheritors, t->profile, &t->frames);
		if (t->folds && awaits_lock)
			native_names_say_lock(t->profile, &t->frames);
		if (t->folds)
			native_names_fold(t->profile, &t->frames);
		done->stack = rewrite(t, is_python);
		done->role = t->role;
	}
	t->role = done->role;
	return done->stack;
}
