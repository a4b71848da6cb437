#include "reading/blame.h"

#include "base/text.h"
#include "known/code.h"

struct blame blame_frames(const struct profile *profile, const id_vec *frames, u32 state)
{
	struct blame blame = {0};

	for (size_t i = frames->len; i && !blame.python; i--) {
		u32 id = frames->items[i - 1];
		const struct profile_frame *frame = &profile->frames.items[id];

		if (frame->kind == FRAME_PYTHON || frame->marker == MARKER_NO_PYTHON)
			blame.python = id;
		else if (!blame.leaf && frame->kind != FRAME_MARKER &&
		         !(state != STATE_RUNNING && frame->kind == FRAME_KERNEL &&
		           known_is(profile, id, KNOWN_SCHEDULER)))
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
static bool is_libc(const struct profile *profile, u32 frame)
{
	return profile->objects.items[profile->frames.items[frame].object].role == OBJECT_LIBC ||
	       known_is(profile, frame, KNOWN_ALLOCATOR);
}

/* How well a frame beneath mine tells what my line asked for. */
enum telling {
	TELLS_NOTHING,
	TELLS_SYSTEM_CALL,
	TELLS_WRAPPER,
	TELLS_BUILT_IN,
	TELLS_OBJECT,
	TELLS_EXTENSION,
	TELLS_ALL,
};

static enum telling telling(const struct profile *profile, u32 id, bool is_first, bool in_kernel)
{
	const struct profile_frame *frame = &profile->frames.items[id];
	const char *name = profile_string(profile, frame->name);
	bool is_named = !(frame->flags & FRAME_UNNAMED);

	if (origin_of(frame) == ORIGIN_MINE)
		return TELLS_NOTHING;
	/* The roots of a thread or a process to which my line has handed work. */
	if (known_is(profile, id, KNOWN_THREAD_START) || known_is(profile, id, KNOWN_JOB_LOOP) ||
	    known_is(profile, id, KNOWN_EXECUTOR_WORKER))
		return TELLS_NOTHING;
	if (frame->flags & FRAME_PASSES_ON ||
	    (frame->kind == FRAME_PYTHON && known_is(profile, id, KNOWN_WRAPPER)))
		return TELLS_WRAPPER;
	if (frame->kind == FRAME_PYTHON || frame->marker == MARKER_GC)
		return TELLS_ALL;
	if (frame->kind != FRAME_NATIVE)
		return TELLS_NOTHING;
	if (is_libc(profile, id))
		return is_named && in_kernel ? TELLS_SYSTEM_CALL : TELLS_NOTHING;
	if (!is_interpreter(profile, frame))
		return is_named ? TELLS_EXTENSION : TELLS_OBJECT;
	/* A line does not ask for a slot by name. */
	if (frame->flags & FRAME_BUILTIN &&
	    (!text_ends_with(profile_string(profile, frame->alias), "__") && !text_ends_with(name, "__")))
		return is_first ? TELLS_EXTENSION : TELLS_NOTHING;
	return is_first && known_is(profile, id, KNOWN_BUILT_IN) ? TELLS_BUILT_IN : TELLS_NOTHING;
}

static bool is_in_request(const struct profile *profile, const u32 *frames, size_t count)
{
	while (count && !known_is(profile, frames[count - 1], KNOWN_DISPATCH) &&
	       !known_is(profile, frames[count - 1], KNOWN_SERVES))
		count--;
	return count;
}

size_t blame_charged(const struct profile *profile, const u32 *frames, size_t count)
{
	bool dispatches = false;

	for (; count; count--) {
		const struct profile_frame *frame = &profile->frames.items[frames[count - 1]];

		if (frame->kind != FRAME_PYTHON || frame->flags & NOTE_HIDDEN)
			continue;
		if (origin_of(frame) != ORIGIN_MINE)
			dispatches |= known_is(profile, frames[count - 1], KNOWN_DISPATCH);
		else if (!(frame->flags & FRAME_PASSES_ON) &&
		         !(dispatches && is_in_request(profile, frames, count)))
			break;
	}
	return count;
}

struct blame_mine blame_mine(const struct profile *profile, const u32 *frames, size_t count)
{
	struct blame_mine blame = {0};
	enum telling best = TELLS_NOTHING;
	size_t below = blame_charged(profile, frames, count);
	bool in_kernel = false;
	bool is_first = true;

	if (!below)
		return blame;
	for (size_t at = below; at < count; at++)
		in_kernel |= profile->frames.items[frames[at]].kind == FRAME_KERNEL;
	blame.line = frames[below - 1];
	for (size_t at = below; at < count && best != TELLS_ALL; at++) {
		enum telling tells = telling(profile, frames[at], is_first, in_kernel);

		is_first = profile->frames.items[frames[at]].kind == FRAME_PYTHON;
		if (tells > best)
			blame.call = frames[at];
		best = MAX(best, tells);
	}
	return blame;
}

/* A holder may itself be off the CPU. The sample's state is the waiter's, so only the stack tells. */
static enum cost holder_kernel_cost(const struct profile *profile, const id_vec *frames)
{
	bool switched = false;

	for (size_t i = frames->len; i; i--) {
		const struct profile_frame *frame = &profile->frames.items[frames->items[i - 1]];
		const char *name = profile_string(profile, frame->name);

		if (frame->kind != FRAME_KERNEL)
			continue;
		if (switched && known_is(profile, frames->items[i - 1], KNOWN_PREEMPTION))
			return COST_RUNNABLE;
		switched |= strcmp(name, "__schedule") == 0;
	}
	return switched ? COST_SLEEPING : COST_KERNEL;
}

enum cost blame_cost(const struct profile *profile, const id_vec *frames, u32 state, bool is_holder)
{
	static const enum cost waits[] = {[STATE_RUNNABLE] = COST_RUNNABLE,
	                                  [STATE_SLEEPING] = COST_SLEEPING,
	                                  [STATE_GIL_WAIT] = COST_GIL_WAIT};

	if (state != STATE_RUNNING && !is_holder)
		return waits[state];

	struct blame blame = blame_frames(profile, frames, state);
	bool interpreting = blame.python != 0;
	bool is_compiled = profile->frames.items[blame.python].flags & FRAME_COMPILED;

	for (size_t i = frames->len; i && frames->items[i - 1] != blame.python; i--) {
		const struct profile_frame *frame = &profile->frames.items[frames->items[i - 1]];

		if (frame->kind == FRAME_KERNEL)
			return is_holder ? holder_kernel_cost(profile, frames) : COST_KERNEL;
		if (frame->kind != FRAME_NATIVE)
			continue;
		if (is_interpreter(profile, frame))
			interpreting = true;
		else if (!is_libc(profile, frames->items[i - 1]) &&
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
