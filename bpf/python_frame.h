/* Adds to a Python chain: what the walk of a thread and that of suspended tasks share. */
#pragma once

#include "python_code.h"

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
	w->entries[index].python.is_presumed = kind <= PY_FRAME_IDLE && w->py.code.is_presumed;
#ifndef __bpf__
	w->frame_addresses[index] = w->py.frame;
#endif
	w->sample.python_entries++;
	w->py.chain.entries++;
	return 1;
}

#include "python_class.h"

/* Needs py.code. */
WALK_INLINE __s64 instruction_offset(struct walk *w, const __u8 *frame)
{
	const struct py_layout *layout = &w->py.layout;

	if (!layout->has.interpreter_frames)
		return (__s64)(__s32)FIELD32(frame, layout->frame_instr) * layout->instr_scale;

	/* Without a GIL, each thread but the first specializes a copy of the bytecode. */
	__u32 copy = layout->has.bytecode_copies ? FIELD32(frame, layout->frame_tlbc) : 0;

	if (copy && !w->py.code.bytecode_copies)
		w->py.code.bytecode_copies = read_word(w, w->py.code.address + layout->code_tlbc);

	__u64 bytecode = copy ? read_word(w, w->py.code.bytecode_copies + 8 + 8ULL * copy)
	                      : w->py.code.address + layout->code_bytecode;

	return (__s64)(FIELD64(frame, layout->frame_instr) - bytecode);
}
