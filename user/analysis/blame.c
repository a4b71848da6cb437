#include "analysis/blame.h"

#include "analysis/call_glue.h"
#include "base/text.h"

/*
 * Every blocked stack ends in the scheduler, and a preempted one in the way in and out of the kernel too.
 * None of that says why the thread waits; the frame above it does.
 */
static const char *const scheduler_names[] = {"*schedule*",
                                              "*cond_resched*",
                                              "finish_task_switch*",
                                              "bpf_*",
                                              "__bpf_*",
                                              "__traceiter_*",
                                              "*irqentry_exit*",
                                              "*exit_to_user_mode*",
                                              "sysvec_*",
                                              "asm_*",
                                              "common_interrupt",
                                              "exc_page_fault",
                                              "do_syscall_64",
                                              "entry_SYSCALL_64*",
                                              "ret_from_fork*",
                                              "do_notify_resume",
                                              "work_pending",
                                              "el[01]*_irq*",
                                              "__el[01]_irq*",
                                              "el[01]_interrupt",
                                              "el0*_sync*",
                                              "el0_svc",
                                              "el0_da",
                                              "arm64_preempt_*",
                                              NULL};

static bool is_holder(const struct profile *profile, enum blame_side side)
{
	return profile_mode(profile)->shows_holder && side == BLAME_HOLDER;
}

struct blame blame_frames(const struct profile *profile, const id_vec *frames, u32 state,
                          enum blame_side side)
{
	size_t split = call_glue_holder_start(profile, frames);
	struct blame blame = {.end = frames->len};
	bool blocked = state != STATE_RUNNING;

	if (is_holder(profile, side))
		blame.begin = split ? split : frames->len;
	else if (split)
		blame.end = split - 1;
	for (size_t i = blame.end; i > blame.begin && !blame.python; i--) {
		u32 id = frames->items[i - 1];
		const struct profile_frame *frame = &profile->frames.items[id];

		if (frame->kind == FRAME_PYTHON || frame->marker == MARKER_NO_PYTHON)
			blame.python = id;
		else if (!blame.leaf && frame->kind != FRAME_MARKER &&
		         !(blocked && frame->kind == FRAME_KERNEL &&
		           text_matches_any(profile_string(profile, frame->name), scheduler_names)))
			blame.leaf = id;
	}
	return blame;
}

static bool is_interpreter(const struct profile *profile, const struct profile_frame *frame)
{
	u32 role = profile->objects.items[frame->object].role;
	const char *name = profile_string(profile, frame->name);

	/* In a host program only the names tell its code from CPython's. */
	return role == OBJECT_INTERPRETER ||
	       (role == OBJECT_EMBEDDER && (text_starts_with(name, "Py") || text_starts_with(name, "_Py")));
}

/* A preloaded allocator takes the place of the C library's, and works for whoever calls it. */
static bool is_libc(const struct profile *profile, const struct profile_frame *frame)
{
	static const char *const allocators[] = {"lib*malloc*.so*", "libhoard*", "libscudo*", "libmesh.so*",
	                                         NULL};

	return profile->objects.items[frame->object].role == OBJECT_LIBC ||
	       text_matches_any(profile_object_name(profile, frame), allocators);
}

/* How well a frame beneath mine tells what my line asked for. */
enum telling {
	TELLS_NOTHING,
	TELLS_SYSTEM_CALL,
	TELLS_BUILT_IN,
	TELLS_OBJECT,
	TELLS_EXTENSION,
	TELLS_ALL,
};

/* CPython's functions that a line asks for by name. The others, such as long_add, are how any line runs. */
static const char *const built_ins[] = {"builtin_*",
                                        "os_*",
                                        "posix_*",
                                        "time_*",
                                        "sock_*",
                                        "select_*",
                                        "math_*",
                                        "zlib_*",
                                        "_io_*",
                                        "_sre_*",
                                        "_pickle_*",
                                        "*lock_acquire*",
                                        "*_acquire_lock",
                                        "list_*sort*",
                                        "listsort",
                                        "list_contains",
                                        "list_index*",
                                        "list_count",
                                        "list_remove",
                                        "list_insert",
                                        "unicode_join",
                                        "unicode_replace",
                                        "unicode_split",
                                        "list.__contains__",
                                        NULL};

static enum telling telling(const struct profile *profile, const struct profile_frame *frame, bool is_first,
                            bool in_kernel)
{
	const char *name = profile_string(profile, frame->name);
	bool is_named = !(frame->flags & FRAME_UNNAMED);

	if (frame->kind == FRAME_PYTHON || frame->marker == MARKER_GC)
		return TELLS_ALL;
	if (frame->kind != FRAME_NATIVE)
		return TELLS_NOTHING;
	if (is_libc(profile, frame))
		return is_named && in_kernel ? TELLS_SYSTEM_CALL : TELLS_NOTHING;
	if (!is_interpreter(profile, frame))
		return is_named ? TELLS_EXTENSION : TELLS_OBJECT;
	/* A line does not ask for a slot by name. */
	if (frame->flags & FRAME_BUILTIN &&
	    (!text_ends_with(profile_string(profile, frame->alias), "__") && !text_ends_with(name, "__")))
		return is_first ? TELLS_EXTENSION : TELLS_NOTHING;
	return is_first && text_matches_any(name, built_ins) ? TELLS_BUILT_IN : TELLS_NOTHING;
}

struct blame_mine blame_mine(const struct profile *profile, const u32 *frames, size_t count)
{
	struct blame_mine blame = {0};
	enum telling best = TELLS_NOTHING;
	size_t below = count;
	bool in_kernel = false;

	for (; below && !origin_is_mine(profile, frames[below - 1]); below--)
		in_kernel |= profile->frames.items[frames[below - 1]].kind == FRAME_KERNEL;
	if (!below)
		return blame;
	blame.line = frames[below - 1];
	for (size_t at = below; at < count && best != TELLS_ALL; at++) {
		enum telling tells =
		        telling(profile, &profile->frames.items[frames[at]], at == below, in_kernel);

		if (tells > best)
			blame.call = frames[at];
		best = MAX(best, tells);
	}
	return blame;
}

/* A holder may itself be off the CPU. The sample's state is the waiter's, so only the stack tells. */
static enum cost holder_kernel_cost(const struct profile *profile, const id_vec *frames, size_t begin)
{
	static const char *const preemptions[] = {"*preempt_schedule*",  "*cond_resched*",
	                                          "*exit_to_user_mode*", "irqentry_exit*",
	                                          "do_notify_resume",    NULL};
	bool switched = false;

	for (size_t i = frames->len; i > begin; i--) {
		const struct profile_frame *frame = &profile->frames.items[frames->items[i - 1]];
		const char *name = profile_string(profile, frame->name);

		if (frame->kind != FRAME_KERNEL)
			continue;
		if (switched && text_matches_any(name, preemptions))
			return COST_RUNNABLE;
		switched |= strcmp(name, "__schedule") == 0;
	}
	return switched ? COST_SLEEPING : COST_KERNEL;
}

enum cost blame_cost(const struct profile *profile, const id_vec *frames, u32 state, enum blame_side side)
{
	static const enum cost waits[] = {[STATE_RUNNABLE] = COST_RUNNABLE,
	                                  [STATE_SLEEPING] = COST_SLEEPING,
	                                  [STATE_GIL_WAIT] = COST_GIL_WAIT};

	if (state != STATE_RUNNING && !is_holder(profile, side))
		return waits[state];

	struct blame blame = blame_frames(profile, frames, state, side);
	bool interpreting = blame.python != 0;
	bool is_compiled = profile->frames.items[blame.python].flags & FRAME_COMPILED;

	for (size_t i = blame.end; i > blame.begin && frames->items[i - 1] != blame.python; i--) {
		const struct profile_frame *frame = &profile->frames.items[frames->items[i - 1]];

		if (frame->kind == FRAME_KERNEL)
			return is_holder(profile, side) ? holder_kernel_cost(profile, frames, blame.begin)
			                                : COST_KERNEL;
		if (frame->kind != FRAME_NATIVE)
			continue;
		if (is_interpreter(profile, frame))
			interpreting = true;
		else if (!is_libc(profile, frame) &&
		         !text_starts_with(profile_string(profile, frame->name), "py::"))
			return COST_NATIVE;
	}
	return interpreting && !is_compiled ? COST_INTERPRETER : COST_NATIVE;
}

const char *cost_name(enum cost cost)
{
	static const char *const names[COST_COUNT] = {"interpreter", "native",   "kernel",
	                                              "runnable",    "sleeping", "gil-wait"};

	return names[cost];
}
