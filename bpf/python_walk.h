/*
 * The Python walk. It knows no version numbers: what a CPython lacks is -1 in its layout.
 *
 * Frames come innermost first. A pin follows the frames of each activation of the eval function: an
 * entry frame's address from 3.12, a cframe's in 3.11. In 3.10 cframes do not name their frames, so all
 * pins come last. Before that there are none.
 */
#pragma once

#include "python_code.h"
#include "python_mend.h"
#include "python_thread.h"

#define FRAME_WINDOW 2048
/* From 3.15 a sentinel frame inside the thread state ends the chain. */
#define MAX_TSTATE_SIZE 4096

WALK_INLINE int end_python(struct walk *w, enum walk_end end)
{
	w->py.chain.end = end;
	return 0;
}

WALK_INLINE int push_python(struct walk *w, enum python_entry_kind kind, __u64 value, __s32 offset)
{
	__u64 index = w->sample.python_entries;

	OPAQUE(index);
	if (index >= MAX_PYTHON_ENTRIES)
		return end_python(w, END_TOO_DEEP);
	w->entries[index].python.value = value;
	w->entries[index].python.offset = offset;
	w->entries[index].python.kind = kind;
	w->sample.python_entries++;
	w->py.chain.entries++;
	return 1;
}

/* Frames on the interpreter's own stack lie side by side, so one copy serves many of them. */
WALK_INLINE const __u8 *load_frame(struct walk *w, __u64 frame)
{
	__u32 size = w->py.layout.frame_size;
	__u64 page = frame & ~(__u64)(READ_GRANULE - 1);
	__u64 start = frame - page > FRAME_WINDOW ? frame - FRAME_WINDOW : page;

	if (window_holds(&w->window, frame, size) ||
	    (w->py.last_stacked - frame < READ_GRANULE && window_fill(w, start, frame + size - start)))
		return window_at(&w->window, frame);
	return read_object(w, w->small_frame, size, frame) ? w->small_frame : 0;
}

/* Needs py.code. */
WALK_INLINE __s64 instruction_offset(struct walk *w, const __u8 *frame)
{
	const struct py_layout *layout = &w->py.layout;

	if (layout->instr_scale)
		return (__s64)(__s32)FIELD32(frame, layout->frame_instr) * layout->instr_scale;

	/* Without a GIL, each thread but the first specializes a copy of the bytecode. */
	__u32 copy = layout->frame_tlbc >= 0 ? FIELD32(frame, layout->frame_tlbc) : 0;
	__u64 bytecode = copy ? read_word(w, w->py.code.bytecode_copies + 8 + 8ULL * copy)
	                      : w->py.code.address + layout->code_bytecode;

	return (__s64)(FIELD64(frame, layout->frame_instr) - bytecode);
}

/* Moves to the activation at py.cframe, and notes where the next one out begins. */
STEP(enter_cframe)
{
	struct python_state *py = &w->py;
	const struct py_layout *layout = &py->layout;

	py->cframe_above = py->cframe_end = 0;
	if (py->cframe == py->chain.tstate + layout->tstate_root_cframe)
		py->cframe = 0;
	if (!py->cframe)
		return 1;
	py->cframe_above = read_word(w, py->cframe + layout->cframe_previous);
	if (py->cframe_above && layout->cframe_frame >= 0)
		py->cframe_end = read_word(w, py->cframe_above + layout->cframe_frame);
	return 1;
}

WALK_INLINE int leave_cframe(struct walk *w)
{
	if (!push_python(w, PY_PIN, w->py.cframe, 0))
		return 0;
	w->py.cframe = w->py.cframe_above;
	return RUN(enter_cframe, w);
}

/* Pushes py.task's name. */
WALK_INLINE int push_task(struct walk *w)
{
	struct python_state *py = &w->py;
	__u64 name = read_word(w, py->task + py->layout.task_name);

	/* Until someone asks for a default name, only its number is kept. */
	if (read_word(w, name + py->layout.object_type) == py->runtime.long_type)
		return push_python(w, PY_TASK_NUMBERED, (__u32)read_word(w, name + py->layout.long_digits),
		                   0);
	py->hash = ~py->salt;
	select_part(w, PART_NAME, name);
	RUN(hash_part, w);

	__u64 tag = py->hash | 1;

	if (!env_knows_tag(w, tag)) {
		begin_code_event(w, tag, 0);
		RUN(append_part, w);
		env_send_code(w, sizeof(w->code_event) + py->sent);
	}
	return push_python(w, PY_TASK, tag, 0);
}

/* Pushes one suspended coroutine's frame, and moves to what it awaits. */
WALK_INLINE int push_awaiting(struct walk *w)
{
	struct python_state *py = &w->py;
	const struct py_layout *layout = &py->layout;
	__u64 generator = py->awaitable;
	__u64 type = read_word(w, generator + layout->object_type);
	__u64 stack[2];

	py->awaitable = 0;
	if (!type || (type != py->runtime.coroutine_type && type != py->runtime.generator_type) ||
	    !read_object(w, w->small_frame, layout->frame_size, generator + layout->gen_frame))
		return 0;
	py->code.address = FIELD64(w->small_frame, layout->frame_code) & ~(__u64)layout->reference_tag;
	if (RUN(identify_code, w) != END_COMPLETE ||
	    !push_python(w, PY_AWAITING, py->code.tag, (__s32)instruction_offset(w, w->small_frame)))
		return 0;
	if ((__u8)read_word(w, generator + layout->gen_state) != layout->gen_awaiting ||
	    !env_read(w, stack, sizeof(stack),
	              FIELD64(w->small_frame, layout->frame_stack_top) - sizeof(stack)))
		return 1;
	/* The top of its value stack, unless that is the null or tagged index which 3.15 keeps there. */
	py->awaitable = stack[1] & ~(__u64)layout->reference_tag;
	if (py->awaitable <= 0xffff)
		py->awaitable = stack[0] & ~(__u64)layout->reference_tag;
	return 1;
}

/* Ends py.task's frames, and moves to the task that waits for it. */
STEP(await_step)
{
	struct python_state *py = &w->py;
	const struct py_layout *layout = &py->layout;

	if (py->awaitable) {
		push_awaiting(w);
		return py->chain.end == END_COMPLETE;
	}
	/* A plain future, such as gather() makes, has no frames but may be awaited in turn. */
	if ((__u8)read_word(w, py->task + layout->task_is_task) && !push_task(w))
		return 0;
	if ((__u8)read_word(w, py->task + layout->task_awaited_by_is_set)) {
		py->chain.flags |= CHAIN_MORE_WAITERS;
		return 0;
	}
	py->task = read_word(w, py->task + layout->task_awaited_by);
	if (py->task && (__u8)read_word(w, py->task + layout->task_is_task))
		py->awaitable = read_word(w, py->task + layout->task_coro);
	return py->task != 0;
}

WALK_INLINE int push_frame(struct walk *w)
{
	struct python_state *py = &w->py;
	const struct py_layout *layout = &py->layout;
	__u64 address = py->frame;
	const __u8 *frame = load_frame(w, address);

	if (!frame)
		return end_python(w, END_UNREADABLE);

	__s32 owner = layout->frame_owner >= 0 ? FIELD8(frame, layout->frame_owner) : -1;
	bool is_entry = layout->owner_entry >= 0 && owner >= layout->owner_entry;

	py->code.address = FIELD64(frame, layout->frame_code) & ~(__u64)layout->reference_tag;
	py->frame = FIELD64(frame, layout->frame_previous);
	if (py->in_doubt && py->frame == address)
		return end_python(w, END_BAD_FRAME);

	enum walk_end end = is_entry ? END_COMPLETE : RUN(identify_code, w);

	if (end != END_COMPLETE)
		return end_python(w, end);
	if (!py->frame && owner == layout->owner_generator && layout->owner_entry >= 0 &&
	    !py->chain.entries && !py->in_doubt) {
		py->outer_frame = address;
		RUN(find_generators_caller, w);
	}
	py->after_pin = is_entry;
	if (is_entry)
		return (!py->frame && address - py->chain.tstate < MAX_TSTATE_SIZE) ||
		       push_python(w, PY_PIN, address, 0);
	if (owner == 0)
		py->last_stacked = address;

	__s64 offset = instruction_offset(w, frame);

	/* CPython hides a frame that has not reached its first real instruction. That covers its shims too.
	 */
	if (owner >= 0 && owner != layout->owner_generator && offset < 2LL * py->code.first_traceable)
		return 1;
	if (py->frames++ == MAX_PYTHON_FRAMES)
		return end_python(w, END_TOO_DEEP);

	bool idle = layout->frame_running >= 0 && (FIELD32(frame, layout->frame_running) &
	                                           layout->running_mask) != (__u32)layout->running_value;

	return push_python(w, idle ? PY_FRAME_IDLE : PY_FRAME, py->code.tag,
	                   offset == (__s32)offset ? (__s32)offset : __INT_MAX__);
}

STEP(python_step)
{
	struct python_state *py = &w->py;
	__u64 frame = py->frame;

	if (py->in_tasks) {
		py->in_tasks = RUN(await_step, w);
		return py->chain.end == END_COMPLETE;
	}
	if (py->in_doubt) {
		py->in_doubt = frame != py->outer_frame;
		if (py->in_doubt && !frame)
			return end_python(w, END_BAD_FRAME);
	}
	if (py->cframe && (!frame || frame == py->cframe_end)) {
		/* A generator clears its link to its caller just before it yields. */
		py->frame = py->cframe_end;
		return leave_cframe(w);
	}
	if (!frame) {
		bool unfinished = py->layout.owner_entry >= 0 && py->chain.entries && !py->after_pin;

		return end_python(w, unfinished ? END_BAD_FRAME : END_COMPLETE);
	}
	if (!push_frame(w))
		return 0;
	if (frame == py->task_frame) {
		py->task_frame = py->awaitable = 0;
		py->in_tasks = true;
	}
	return py->chain.end == END_COMPLETE;
}
REPEATED(python_steps, python_step, MAX_PYTHON_ENTRIES / 64 + 2)

STEP(find_running_task)
{
	struct python_state *py = &w->py;

	py->task = read_word(w, py->chain.tstate + py->layout.tstate_task);
	if (py->task)
		py->task_frame = read_word(w, py->task + py->layout.task_coro) + py->layout.gen_frame;
	return 0;
}

STEP(begin_chain)
{
	struct python_state *py = &w->py;
	const struct py_layout *layout = &py->layout;
	__u64 cframe = FIELD64(w->tstate, layout->tstate_cframe);
	bool skips = py->outer_cframe && cframe == py->unborn_cframe;

	if (skips)
		cframe = py->outer_cframe;
	/* Each interpreter numbers its own code objects. */
	if (layout->interp_id >= 0)
		py->salt = mix(py->salt, read_word(w, py->interp + layout->interp_id));
	if (layout->instr_scale == 1 && read_word(w, py->interp + layout->interp_next))
		py->chain.flags |= CHAIN_NESTED;
	py->frame = layout->tstate_frame >= 0 ? FIELD64(w->tstate, layout->tstate_frame)
	                                      : read_word(w, cframe + layout->cframe_frame);
	py->cframe = layout->tstate_cframe >= 0 && layout->owner_entry < 0 ? cframe : 0;
	py->last_stacked = layout->frame_owner >= 0 ? py->frame : 0;
	py->frames = py->after_pin = py->in_tasks = py->in_doubt = 0;
	py->task_frame = 0;
	py->walk_number++;
	w->window.size = 0;
	if (w->async && layout->tstate_task >= 0)
		RUN(find_running_task, w);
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
	py->unborn_cframe = FIELD64(w->tstate, py->layout.tstate_cframe);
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
		if (found == TSTATE_ATTACHED && !py->runtime.free_threaded && !w->futex)
			py->chain.flags = CHAIN_HOLDS_GIL; /* NOLINT(bugprone-branch-clone) */
		else if (py->layout.gil_locked >= 0)
			RUN(read_gil, w);
		else if (found == TSTATE_ATTACHED)
			py->chain.flags = CHAIN_HOLDS_GIL;
		RUN(begin_chain, w);
		if (python_steps(w))
			py->chain.end = END_TOO_DEEP;
		if ((py->in_doubt || py->chain.end || !py->frames) && py->frames <= MAX_PYTHON_FRAMES &&
		    is_in_prologue(w))
			drop_unborn_chain(w);
	}
	OPAQUE(index);
	if (index < MAX_CHAINS && (found != TSTATE_NONE || py->chain.end != END_COMPLETE)) {
		w->sample.chains[index] = py->chain;
		w->sample.chain_count++;
	}
}
