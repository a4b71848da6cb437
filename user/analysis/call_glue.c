#include "analysis/call_glue.h"

#include "base/text.h"

/* These apply only inside the interpreter's own object, so an extension's names never match. */
static const char *const glue_names[] = {
        /* Evaluation. */
        "_PyEval_Eval*", "PyEval_Eval*", "_PyEval_Vector*", "_TAIL_CALL_*", "_PyJIT_Entry",
        "_PyTier2Interpreter", "_Py_CallBuiltin*", "_Py_BuiltinCall*", "_PyCallMethodDescriptor*",
        "_Py_CallInstrumentation*", "py_trampoline_evaluator",
        /* The call protocols. */
        "*[vV]ector[cC]all*", "*_FastCall*", "*_RawFastCall*", "PyObject_Call*", "_PyObject_Call*",
        "PyEval_Call*", "_PyObject_MakeTpCall", "PyCFunction_Call", "cfunction_call*", "call_function*",
        "do_call*", "ext_do_call", "fast_function", "function_call", "function_code_fastcall", "method_call",
        "instancemethod_call", "object_vacall", "callmethod", "call_method", "call_unbound*",
        "methoddescr_call", "wrapperdescr_*call", "wrapper_call", "wrap_*", "type_call", "slot_*",
        "trace_call_function", "partial_call", "partial_fastcall", "property_descr_get",
        /* Resuming generators and coroutines. */
        "gen_send*", "gen_iternext", "gen_throw", "_gen_throw", "_PyGen_Send", "PyGen_am_send", "PyIter_Send",
        "coro_wrapper_*", "async_gen_asend_*", "context_run",
        /* Start-up, of the process and of threads. */
        "Py_Main", "Py_BytesMain", "_Py_UnixMain", "Py_RunMain", "pymain_*", "PyRun_*", "_PyRun_*", "pyrun_*",
        "run_mod*", "run_file", "run_eval_code_obj", "RunModule", "builtin_exec*", "builtin_eval*",
        "exec_statement", "t_bootstrap", "thread_run", "pythread_wrapper",
        /* The same, as a stripped file's method tables name them. */
        "type.__call__", "function.__call__", "method*.__call__", "builtin_*method.__call__",
        "wrapper_descriptor.__call__", "classmethod_descriptor.__call__", "instancemethod.__call__",
        "functools.partial.__call__", "property.__get__", "generator.__next__", "generator.send",
        "generator.throw", "coroutine.send", "coroutine.throw", "coroutine_wrapper.*",
        "async_generator_asend.*", "*Context.run", "exec", "eval", NULL};

static const char *const main_names[] = {"Py_Main", "Py_BytesMain", "Py_RunMain", NULL};

enum verdict {
	NOT_ASKED,
	IS_GLUE,
	IS_WORK,
};

void call_glue_free(struct call_glue *glue)
{
	vec_free(&glue->verdicts);
}

static bool is_glue_name(struct call_glue *glue, const struct profile *profile, u32 name)
{
	vec_cover(&glue->verdicts, name);

	u8 *verdict = &glue->verdicts.items[name];

	if (*verdict == NOT_ASKED)
		*verdict = text_matches_any(profile_string(profile, name), glue_names) ? IS_GLUE : IS_WORK;
	return *verdict == IS_GLUE;
}

static u32 role_of(const struct profile *profile, const struct profile_frame *frame)
{
	return frame->kind == FRAME_NATIVE ? profile->objects.items[frame->object].role : OBJECT_OTHER;
}

bool call_glue_is(struct call_glue *glue, const struct profile *profile, const struct profile_frame *frame)
{
	u32 role = role_of(profile, frame);

	return (role == OBJECT_INTERPRETER || role == OBJECT_EMBEDDER) &&
	       (is_glue_name(glue, profile, frame->name) || is_glue_name(glue, profile, frame->alias));
}

static bool is_start_up(const struct profile *profile, const struct profile_frame *frame, bool outermost)
{
	const char *name = profile_string(profile, frame->name);
	u32 role = role_of(profile, frame);

	if (frame->kind != FRAME_NATIVE)
		return false;
	return role == OBJECT_LIBC ||
	       (outermost && (strcmp(name, "_start") == 0 || frame->flags & FRAME_UNNAMED)) ||
	       (role == OBJECT_INTERPRETER && strcmp(name, "main") == 0);
}

/* Works in place on one thread's frames. */
static void strip(struct call_glue *glue, const struct profile *profile, id_vec *frames)
{
	const struct profile_frame *all = profile->frames.items;
	size_t leaf = frames->len;
	size_t kept = 0;
	bool has_python = false;

	vec_for(id, frames)
		has_python |= all[*id].kind == FRAME_PYTHON;
	while (leaf && all[frames->items[leaf - 1]].kind != FRAME_NATIVE &&
	       all[frames->items[leaf - 1]].kind != FRAME_PYTHON)
		leaf--;

	/* The innermost frame goes with the function that it was inlined into. */
	size_t innermost = leaf;

	while (innermost > 1 && all[frames->items[innermost - 1]].flags & FRAME_INLINED)
		innermost--;

	/* An interpreter function that has only libc below it is the one at work, even if it has no name. */
	size_t worker = leaf;

	while (worker && role_of(profile, &all[frames->items[worker - 1]]) == OBJECT_LIBC)
		worker--;

	bool starting = has_python;
	bool is_plain = false; /* Python's own main() runs, so the program is a renamed python and no host. */

	vec_for(id, frames)
		is_plain |= role_of(profile, &all[*id]) == OBJECT_EMBEDDER &&
		            text_matches_any(profile_string(profile, all[*id].name), main_names);
	for (size_t i = 0; i < frames->len; i++) {
		const struct profile_frame *frame = &all[frames->items[i]];
		u32 role = role_of(profile, frame);
		bool hidden = starting = starting && is_start_up(profile, frame, i == 0);

		if (frame->flags & FRAME_UNNAMED)
			hidden |= (role == OBJECT_INTERPRETER || (role == OBJECT_EMBEDDER && is_plain)) &&
			          i + 1 != worker;
		else if (role == OBJECT_INTERPRETER || role == OBJECT_EMBEDDER)
			hidden |= call_glue_is(glue, profile, frame);
		else if (frame->kind == FRAME_NATIVE) /* The trampolines of -X perf. */
			hidden |= text_starts_with(profile_string(profile, frame->name), "py::");
		if (!hidden || (i + 1 >= innermost && i < leaf))
			frames->items[kept++] = frames->items[i];
	}
	frames->len = kept;
}

size_t call_glue_holder_start(const struct profile *profile, const id_vec *frames)
{
	for (size_t i = 0; i < frames->len; i++)
		if (profile->frames.items[frames->items[i]].marker == MARKER_GIL_HOLDER ||
		    profile->frames.items[frames->items[i]].marker == MARKER_WOKEN_BY)
			return i + 1;
	return 0;
}

void call_glue_strip(struct call_glue *glue, const struct profile *profile, id_vec *frames)
{
	size_t split = call_glue_holder_start(profile, frames);

	if (!split) {
		strip(glue, profile, frames);
		return;
	}

	id_vec holder = {.items = frames->items + split, .len = frames->len - split};

	frames->len = split;
	strip(glue, profile, frames);
	strip(glue, profile, &holder);
	memmove(frames->items + frames->len, holder.items, holder.len * sizeof(u32));
	frames->len += holder.len;
}
