#include "analysis/tidy.h"

#include "analysis/call_glue.h"
#include "analysis/known_code.h"
#include "analysis/native_names.h"
#include "analysis/origin.h"
#include "base/text.h"

/* What a frame means to this file. */
enum sign {
	SIGN_NOT_ASKED,
	SIGN_NONE,
	SIGN_FORKS,  /* It calls fork(). */
	SIGN_WORKER, /* Only a worker process runs it. */
	SIGN_MASTER, /* Only the process that starts the workers runs it. */
	SIGN_IMPORT,
	SIGN_START_UP,
	SIGN_EXIT,
	SIGN_COUNT,
};

static const char *const *const signs[SIGN_COUNT] = {
        [SIGN_FORKS] =
                (const char *const[]){"*.popen_fork:_launch", "multiprocessing.forking:__init__",
                                      "multiprocessing.forkserver:main", "gunicorn.arbiter:spawn_worker",
                                      "[sS]ocket[sS]erver:process_request", "rq.worker*:fork_work_horse",
                                      NULL},
        [SIGN_WORKER] =
                (const char *const[]){"multiprocessing.process:_bootstrap", "billiard.process:_bootstrap",
                                      "gunicorn.workers.*:init_process", "gunicorn.workers.*:handle_request",
                                      "uvicorn*.workers:init_process", "rq.worker*:main_work_horse",
                                      ":uwsgi_worker_run", NULL},
        [SIGN_MASTER] = (const char *const[]){"gunicorn.arbiter:run", "uvicorn.supervisors.multiprocess:run",
                                              "celery.worker.worker:start", "multiprocessing.pool:_handle_*",
                                              "multiprocessing.pool:*map*", "multiprocessing.context:Pool",
                                              "concurrent.futures.process:wait_result_broken_or_wakeup",
                                              "concurrent.futures.process:_queue_management_worker",
                                              ":master_loop", NULL},
        [SIGN_IMPORT] = (const char *const[]){"importlib._bootstrap*:*", "importlib:import_module",
                                              "zipimport:*", NULL},
        [SIGN_START_UP] = (const char *const[]){":Py_Initialize*", ":_Py_Initialize*", ":pymain_init*",
                                                ":_dl_start*", ":_dl_sysdep_start", NULL},
        [SIGN_EXIT] = (const char *const[]){":Py_Finalize*", ":_Py_Finalize*", ":Py_Exit",
                                            ":__run_exit_handlers", ":exit", ":do_group_exit", NULL},
};

struct tidier {
	struct profile *profile;
	bool folds_imports;
	byte_vec signs; /* By frame id. */
	id_vec imports; /* By the id of a module's frame: the frame of its import. */
	id_vec frames;
	struct native_names names;
	enum process_role role; /* What the last stack showed. */
};

static void tidier_free(struct tidier *t)
{
	vec_free(&t->signs);
	vec_free(&t->imports);
	vec_free(&t->frames);
	native_names_free(&t->names);
}

static enum sign sign_of(struct tidier *t, u32 frame)
{
	vec_cover(&t->signs, frame);

	u8 *known = &t->signs.items[frame];

	for (enum sign sign = SIGN_FORKS; !*known && sign < SIGN_COUNT; sign++)
		if (known_code_is_any(t->profile, frame, signs[sign]))
			*known = sign;
	return *known = *known ? *known : SIGN_NONE;
}

static const struct profile_frame *frame_at(const struct tidier *t, size_t at)
{
	return &t->profile->frames.items[t->frames.items[at]];
}

/* The position of the first frame that the thread's own process has run. */
static size_t after_fork(struct tidier *t, size_t begin, size_t end)
{
	size_t start = begin;
	bool forked = false;

	for (size_t at = begin; at < end; at++) {
		enum sign sign = sign_of(t, t->frames.items[at]);

		if (sign == SIGN_WORKER && forked)
			start = at;
		if (sign == SIGN_WORKER || sign == SIGN_MASTER || sign == SIGN_FORKS)
			t->role = MAX(t->role, sign == SIGN_WORKER ? PROCESS_WORKER : PROCESS_MASTER);
		forked = sign == SIGN_FORKS || (forked && sign != SIGN_WORKER);
	}
	return start;
}

/* What the import before `at` loads: a module's frame or an extension's PyInit. 0 while it is still sought.
 */
static u32 imported(struct tidier *t, size_t at, size_t end)
{
	for (; at < end && sign_of(t, t->frames.items[at]) != SIGN_IMPORT; at++) {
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
		if (sign_of(t, t->frames.items[at]) == SIGN_IMPORT)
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
		enum sign sign = sign_of(t, t->frames.items[at]);
		bool is_phase = sign == SIGN_START_UP || sign == SIGN_EXIT;

		if (is_phase || frame_at(t, at)->kind == FRAME_MARKER)
			*place = MIN(*place, at);
		if (is_phase)
			return profile_add_marker(t->profile, MARKER_NO_PYTHON,
			                          sign == SIGN_EXIT ? "[interpreter exit]"
			                                            : "[interpreter start-up]");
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

/* Appends one thread's frames to the stack. */
static u32 add_thread(struct tidier *t, u32 stack, size_t begin, size_t end, bool is_python)
{
	struct profile *profile = t->profile;
	size_t start = after_fork(t, begin, end);
	size_t place = 0;
	u32 phase = is_python ? phase_of(t, start, end, &place) : 0;

	if (start != begin)
		stack = profile_add_stack(profile, stack,
		                          profile_add_marker(profile, MARKER_OTHER, TIDY_FORKED));
	for (size_t at = start; at < end; at++) {
		u32 frame = t->frames.items[at];
		enum sign sign = sign_of(t, frame);

		if (phase && at == place)
			stack = profile_add_stack(profile, stack, phase);
		if (sign == SIGN_IMPORT && t->folds_imports) {
			at = end_of_import(t, at, end);
			frame = import_frame(t, imported(t, at + 1, end), frame_at(t, at)->flags);
		}
		stack = profile_add_stack(profile, stack, without_task_number(profile, frame));
	}
	return stack;
}

static u32 tidied(struct tidier *t, u32 stack, bool is_python)
{
	profile_unfold(t->profile, stack, &t->frames);
	native_names_apply(&t->names, t->profile, &t->frames);
	if (t->folds_imports)
		native_names_fold(&t->names, t->profile, &t->frames);

	size_t split = call_glue_holder_start(t->profile, &t->frames);

	t->role = PROCESS_PLAIN;
	return add_thread(t, add_thread(t, 0, 0, split, is_python), split, t->frames.len, is_python);
}

void tidy_stacks(struct dataset *dataset, bool folds_imports)
{
	struct profile *profile = &dataset->profile;
	struct tidier t = {.profile = profile, .folds_imports = folds_imports};
	SCOPED(mem_release) u8 *roles = mem_alloc(profile->stacks.len, 1);
	id_vec stacks = {0};

	vec_cover(&stacks, profile->stacks.len);
	vec_cover(&dataset->roles, profile->processes.len);
	vec_for(total, &dataset->totals) {
		u32 process = profile->threads.items[total->thread].process;

		if (!stacks.items[total->stack]) {
			stacks.items[total->stack] =
			        tidied(&t, total->stack, profile->processes.items[process].python);
			roles[total->stack] = t.role;
		}
		dataset->roles.items[process] = MAX(dataset->roles.items[process], roles[total->stack]);
	}
	dataset_replace_stacks(dataset, &stacks);
	vec_free(&stacks);
	tidier_free(&t);
}

void tidy_fold_imports(struct dataset *dataset, id_vec *stacks)
{
	struct tidier t = {.profile = &dataset->profile, .folds_imports = true};

	vec_for(total, &dataset->totals)
		vec_push(stacks, tidied(&t, total->stack, false));
	tidier_free(&t);
}
