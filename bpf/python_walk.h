/*
 * The Python walk: from the thread state's current frame along each frame's link to its caller, as
 * PyFrame_GetBack goes. It knows no version numbers, only the layout and what that says a CPython has.
 *
 * An activation is one call of the eval function, _PyEval_EvalFrameDefault, and so one native frame. With
 * interpreter frames it runs a Python function and all that this calls directly; without, just the one.
 * A pin is the address of one of its local variables. It lies inside that native frame and no other, which
 * tells the merge where the activation's Python frames belong.
 *
 * Frames are pushed innermost first, and a pin follows those of each activation. It is the entry frame if
 * there is one, and else the cframe. If cframes do not name their frames, all pins come last.
 */
#pragma once

#include "python_await.h"
#include "python_mend.h"
#include "python_thread.h"

/* The owner of a frame on the interpreter's own stack: FRAME_OWNED_BY_THREAD. */
#define OWNED_BY_THREAD 0
/* From 3.15 a sentinel frame inside the thread state ends the chain. */
#define MAX_TSTATE_SIZE 4096

/* Frames on the interpreter's own stack lie side by side, so one copy serves many of them. */
WALK_INLINE const __u8 *load_frame(struct walk *w, __u64 frame)
{
	__u32 size = w->py.layout.frame_size;
	__u64 start = frame & ~(__u64)(READ_GRANULE - 1);

	if (window_holds(&w->window, frame, size) ||
	    (w->py.cursor.last_stacked - frame < READ_GRANULE && window_fill(w, start, frame + size - start)))
		return window_at(&w->window, frame);
	return read_object(w, w->small_frame, size, frame) ? w->small_frame : 0;
}

/* Reads the next activation out from the cursor's: where its frames begin, and which lies beyond it. */
STEP(enter_cframe)
{
	struct python_state *py = &w->py;
	const struct py_layout *layout = &py->layout;

	py->cursor.cframe_beyond = py->cursor.cframe_end = 0;
	if (py->cursor.cframe == py->chain.tstate + layout->tstate_root_cframe)
		py->cursor.cframe = 0;
	if (!py->cursor.cframe || !py->cursor.cframe_above ||
	    !read_object(w, w->text, layout->cframe_previous + 8, py->cursor.cframe_above))
		return 1;
	py->cursor.cframe_beyond = FIELD64(w->text, layout->cframe_previous);
	if (layout->has.frame_in_cframe)
		py->cursor.cframe_end = FIELD64(w->text, layout->cframe_frame);
	return 1;
}

WALK_INLINE int leave_cframe(struct walk *w)
{
	if (!push_python(w, PY_PIN, w->py.cursor.cframe, 0))
		return 0;
	w->py.cursor.cframe = w->py.cursor.cframe_above;
	w->py.cursor.cframe_above = w->py.cursor.cframe_beyond;
	return RUN(enter_cframe, w);
}

WALK_INLINE int push_frame(struct walk *w)
{
	struct python_state *py = &w->py;
	const struct py_layout *layout = &py->layout;
	__u64 address = py->frame = py->cursor.frame;
	const __u8 *frame = load_frame(w, address);

	if (!frame)
		return end_python(w, END_UNREADABLE);

	__s32 owner = layout->has.interpreter_frames ? FIELD8(frame, layout->frame_owner) : -1;
	bool is_entry = layout->has.entry_frames && owner >= layout->owner_entry;

	py->code.address = FIELD64(frame, layout->frame_code) & ~(__u64)layout->reference_tag;
	py->cursor.frame = FIELD64(frame, layout->frame_previous);
	if (py->doubt.active && py->cursor.frame == address)
		return end_python(w, END_BAD_FRAME);

	enum walk_end end =
	        is_entry ? END_COMPLETE : identify_code(w, py->cursor.count >= py->cursor.presume_from);

	if (end != END_COMPLETE)
		return end_python(w, end);
	if (!py->cursor.frame && owner == layout->owner_generator && layout->has.inline_generators &&
	    !py->chain.entries && !py->doubt.active) {
		py->caller.generator = address;
		RUN(find_generators_caller, w);
	}
	py->cursor.after_pin = is_entry;
	if (is_entry)
		return (!py->cursor.frame && address - py->chain.tstate < MAX_TSTATE_SIZE) ||
		       push_python(w, PY_PIN, address, 0);
	if (owner == OWNED_BY_THREAD)
		py->cursor.last_stacked = address;

	__s64 offset = instruction_offset(w, frame);
	bool may_be_incomplete = layout->has.interpreter_frames && owner != layout->owner_generator;

	/* User space could not check a presumed frame that it never gets, so one is hidden only once it is
	 * read. */
	if (may_be_incomplete && offset < 2LL * py->code.first_traceable && py->code.is_presumed &&
	    (end = RUN(read_code, w)) != END_COMPLETE)
		return end_python(w, end);
	/* Like _PyFrame_IsIncomplete, hide a frame that is short of its first real instruction. */
	if (may_be_incomplete && offset < 2LL * py->code.first_traceable)
		return 1;
	if (py->cursor.count++ == MAX_PYTHON_FRAMES)
		return end_python(w, END_TOO_DEEP);

	bool idle = layout->has.idle_frames && (FIELD32(frame, layout->frame_running) &
	                                        layout->running_mask) != (__u32)layout->running_value;

	/* _gen_throw makes a delegating generator the current frame without linking it to its caller. */
	if (idle && !py->cursor.frame && FIELD64(frame, layout->frame_generator))
		py->chain.end = END_BAD_FRAME;
	if (!push_python(w, idle ? PY_FRAME_IDLE : PY_FRAME, py->code.tag,
	                 offset == (__s32)offset ? (__s32)offset : __INT_MAX__))
		return 0;
	w->sample.outermost = address;
	py->locals = address + layout->frame_locals;
	if (!py->innermost_locals)
		py->innermost_locals = py->locals;
	if (!IF_EXTRAS(w->classes) || !layout->has.unicode_names)
		return 1;
	return RUN(push_class, w);
}

STEP(python_step)
{
	struct python_state *py = &w->py;
	__u64 frame = py->cursor.frame;

	if (IF_EXTRAS(py->await.active)) {
		py->await.active = RUN(await_step, w);
		return py->chain.end == END_COMPLETE;
	}
	if (py->doubt.active) {
		py->doubt.active = frame != py->doubt.outer_frame;
		if (py->doubt.active && !frame)
			return end_python(w, END_BAD_FRAME);
	}
	if (py->cursor.cframe && frame == py->cursor.cframe_end)
		return leave_cframe(w);
	if (!frame) {
		/* A whole chain ends with a pin. One that ends sooner has followed a stale link. */
		bool unfinished = py->cursor.cframe || (py->layout.has.entry_frames && !py->cursor.after_pin);

		if (!unfinished && IF_EXTRAS(py->await.job || py->await.running_count) &&
		    RUN(begin_askers, w))
			return 1;
		return end_python(w, unfinished ? END_BAD_FRAME : END_COMPLETE);
	}
	if (!push_frame(w))
		return 0;
	if (IF_EXTRAS(py->await.running_count))
		RUN(leave_running_task, w);
	if (IF_EXTRAS(py->await.seeks_job && !py->await.active))
		RUN(seek_job, w);
	return py->chain.end == END_COMPLETE;
}
REPEATED(python_steps, python_step, MAX_PYTHON_ENTRIES / 64 + 2)

/* Each interpreter numbers its own code objects. */
WALK_INLINE void salt_by_interpreter(struct walk *w)
{
	if (w->py.layout.has.code_versions)
		w->py.salt = mix(w->py.salt, read_word(w, w->py.interp + w->py.layout.interp_id));
}

/* Prepares for a chain that no thread is running. */
WALK_INLINE void begin_lone_chain(struct walk *w)
{
	w->window.size = 0;
	w->py.chain = (struct python_chain){.code_type = w->py.runtime.code_type};
	w->py.cursor = (struct frame_cursor){.presume_from = ~0U, .after_pin = true};
	w->py.frame = w->py.code_counter = w->py.doubt.active = w->py.await.job = w->py.await.running_count =
	        0;
}

STEP(begin_chain)
{
	struct python_state *py = &w->py;
	const struct py_layout *layout = &py->layout;
	__u64 cframe = FIELD64(w->tstate, layout->tstate_cframe);
	bool skips = py->unborn.outer_cframe && cframe == py->unborn.cframe;

	if (skips)
		cframe = py->unborn.outer_cframe;
	salt_by_interpreter(w);
	if (!layout->has.pins && read_word(w, py->interp + layout->interp_next))
		py->chain.flags |= CHAIN_NESTED;
	py->cursor.frame = layout->has.frame_in_cframe ? read_word(w, cframe + layout->cframe_frame)
	                                               : FIELD64(w->tstate, layout->tstate_frame);
	py->cursor.cframe = layout->has.cframes && !layout->has.entry_frames ? cframe : 0;
	py->cursor.cframe_above = py->cursor.cframe ? read_word(w, cframe + layout->cframe_previous) : 0;
	py->cursor.last_stacked = layout->has.interpreter_frames ? py->cursor.frame : 0;
	py->code_counter = read_code_counter(w);
	/* The last stack is the best guess at how deep this one is. */
	py->cursor.presume_from = py->code_counter                   ? FRAMES_ALWAYS_READ
	                          : !w->may_presume                  ? ~0U
	                          : py->cursor.count > SHALLOW_STACK ? FRAMES_ALWAYS_READ
	                                                             : SHALLOW_STACK;
	py->cursor.count = 0;
	py->cursor.after_pin = true;
	py->await.active = py->await.running_count = py->doubt.active = 0;
	py->await.job = 0;
	py->await.seeks_job = w->async && py->asyncio.jobs[0].code;
	py->walk_number++;
	w->window.size = 0;
	if (IF_EXTRAS(w->async))
		RUN(find_running_tasks, w);
	if (!skips && is_in_prologue(w))
		RUN(doubt_activation, w);
	return RUN(enter_cframe, w);
}

/* An activation that is not linked yet has run nothing, and what it seems to lead to is stale. */
WALK_INLINE void drop_unborn_chain(struct walk *w)
{
	struct python_state *py = &w->py;

	w->sample.python_entries -= py->chain.entries;
	py->chain.entries = 0;
	py->chain.end = END_BAD_FRAME;
	py->unborn.cframe = FIELD64(w->tstate, py->layout.tstate_cframe);
}

/* Walks the runtime that py.runtime, py.layout and py.salt describe, and adds a chain if it runs here. */
WALK_INLINE void walk_python(struct walk *w)
{
	struct python_state *py = &w->py;
	__u64 index = w->sample.chain_count;

	py->chain = (struct python_chain){.code_type = py->runtime.code_type};

	int found = RUN(find_tstate, w);

	if (found != TSTATE_NONE) {
		py->interp = FIELD64(w->tstate, py->layout.tstate_interp);
		py->gil = gil_of_thread(w);
		py->chain.gil = (__u32)py->gil;
		if (found == TSTATE_ATTACHED && !py->runtime.free_threaded && !w->futex)
			py->chain.flags = CHAIN_HOLDS_GIL; /* NOLINT(bugprone-branch-clone) */
		else if (py->layout.has.gil_struct)
			RUN(read_gil, w);
		else if (found == TSTATE_ATTACHED)
			py->chain.flags = CHAIN_HOLDS_GIL;
		RUN(begin_chain, w);
		if (python_steps(w))
			py->chain.end = END_TOO_DEEP;
		if ((py->doubt.active || py->chain.end || !py->cursor.count) &&
		    py->cursor.count <= MAX_PYTHON_FRAMES && is_in_prologue(w))
			drop_unborn_chain(w);
	}
	OPAQUE(index);
	if (index < MAX_CHAINS && (found != TSTATE_NONE || py->chain.end != END_COMPLETE)) {
		w->sample.chains[index] = py->chain;
		w->sample.chain_count++;
	}
}
