/*
 * Mends a frame chain that was caught between two stores. CPython does not expect a reader that interrupts
 * its own thread, so the compiler may publish a cframe or a frame before the links that lead on from it.
 * Those links then hold whatever was there before, which often looks right. Two such moments last long
 * enough to be worth mending; any other is marked, by the walk or by merge_pairs_up.
 *
 * An unborn activation: _PyEval_EvalFrameDefault's prologue has stored tstate->cframe, but not yet that
 * cframe's current frame. A chain that is read in the prologue is doubted until it has led to the calling
 * activation. If it does not, the native walk finds that activation, and the Python walk starts again there.
 *
 * A generator without a caller: see find_generators_caller.
 *
 * tests/replay/ steps through both.
 */
#pragma once

#include "walk.h"

#define MAX_PUSHED_ARGUMENTS 64
#define STACK_CHUNK (16 << 10)
#define NO_FRAME (~0ULL)

WALK_INLINE bool has_code(struct walk *w, __u64 frame)
{
	const struct py_layout *layout = &w->py.layout;
	__u64 code = read_word(w, frame + layout->frame_code) & ~(__u64)layout->reference_tag;

	return code && read_word(w, code + layout->object_type) == w->py.runtime.code_type;
}

WALK_INLINE __u64 register_value(const struct walk *w, __u64 number)
{
	OPAQUE(number);
	return w->registers.value[number & (ARCH_REGISTERS - 1)];
}

WALK_INLINE __u64 root_cframe(const struct walk *w)
{
	return w->py.chain.tstate + w->py.layout.tstate_root_cframe;
}

/* The innermost frame of a cframe, or NO_FRAME if that is no cframe. A greenlet's first one is empty. */
WALK_INLINE __u64 frame_of_cframe(struct walk *w, __u64 cframe)
{
	__u64 frame = read_word(w, cframe + w->py.layout.cframe_frame);

	return frame || cframe == root_cframe(w) ||
	                       read_word(w, cframe + w->py.layout.cframe_previous) == root_cframe(w)
	               ? frame
	               : NO_FRAME;
}

/* Notes the frame that the chain must lead to: the innermost of the next activation out. */
STEP(doubt_activation)
{
	struct python_state *py = &w->py;
	__u64 newest = FIELD64(w->tstate, py->layout.tstate_cframe);

	py->doubt.active = newest != root_cframe(w);
	py->doubt.outer_frame = frame_of_cframe(w, read_word(w, newest + py->layout.cframe_previous));
	return 0;
}

WALK_INLINE bool is_in_prologue(const struct walk *w)
{
	return w->registers.pc - w->py.runtime.eval < w->py.runtime.eval_prologue;
}

WALK_INLINE __u64 native_sp(const struct walk *w, __u64 frame)
{
	__u64 index = w->sample.python_entries + frame;

	OPAQUE(index);
	return frame < w->sample.native_frames && index < MAX_ENTRIES ? w->entries[index].native.sp : 0;
}

/* Tries the next native frame. Every activation is as large, and has its cframe in the same place. */
STEP(try_activation)
{
	struct python_state *py = &w->py;
	__u64 frame = ++py->unborn.native_frame;
	__u64 top = native_sp(w, frame + 1);
	__u64 cframe = top - (native_sp(w, 1) - py->unborn.cframe);

	if (!top) {
		py->unborn.outer_cframe = w->sample.native_end == END_COMPLETE ? root_cframe(w) : 0;
		return 0;
	}
	if (top - native_sp(w, frame) - (native_sp(w, 1) - native_sp(w, 0)) > MAX_PUSHED_ARGUMENTS ||
	    !has_code(w, read_word(w, cframe + py->layout.cframe_frame)))
		return 1;
	py->unborn.outer_cframe = cframe;
	return 0;
}
REPEATED(try_activations, try_activation, MAX_NATIVE_FRAMES / 64)

/* After the native walk: finds the activation that called the unborn one. Returns whether to walk again. */
WALK_INLINE bool find_outer_activation(struct walk *w)
{
	struct python_state *py = &w->py;

	py->unborn.native_frame = 0;
	if (py->unborn.cframe >= native_sp(w, 0) && py->unborn.cframe < native_sp(w, 1))
		try_activations(w);
	return py->unborn.outer_cframe != 0;
}

/* Takes the candidate, if it is a live frame. Returns 0 if a different one was taken before. */
STEP(try_caller)
{
	struct python_state *py = &w->py;
	__u64 frame = py->caller.candidate;
	__u64 top = read_word(w, py->chain.tstate + py->layout.tstate_stack_top);

	/* Frames that have returned still lie above the top of the interpreter's stack. */
	if (frame == py->caller.found || frame == py->caller.generator || frame - top < STACK_CHUNK ||
	    !has_code(w, frame) ||
	    (__u8)read_word(w, frame + py->layout.frame_owner) > py->layout.owner_entry + 1)
		return 1;
	py->caller.found = py->caller.found ? NO_FRAME : frame;
	return py->caller.found != NO_FRAME;
}

/*
 * Where the eval function resumes and leaves a generator in line (SEND_GEN, FOR_ITER_GEN and YIELD_VALUE in
 * Python/bytecodes.c), the generator may be the current frame while it has no caller. The eval function
 * then has the caller in a register: the walk goes on there, if the registers hold just one other frame.
 */
STEP(find_generators_caller)
{
	struct python_state *py = &w->py;

	py->caller.found = 0;
	ROLLED for (__u32 number = 0; number < ARCH_REGISTERS; number++)
	{
		py->caller.candidate = register_value(w, number);
		if (!RUN(try_caller, w))
			break;
	}
	py->cursor.frame = py->caller.found == NO_FRAME ? 0 : py->caller.found;
	return 0;
}
