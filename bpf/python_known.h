/*
 * Remembers code objects from walk to walk. Reading one again is most of what a frame costs, and yet needed:
 * it may have died, and left its address to another of the same shape.
 *
 * From 3.12 CPython counts the code objects that it makes. While the count stands still, no address can have
 * got a new one, so one read proves all that was read at that count (user/python/code_counter.h).
 *
 * Without such a count, time is cut into spans of 134 ms. Code that has been in steady use, and the same at
 * each reading, is read only at its first use in a span, and for the rest of the span it is presumed to be
 * the same. User space holds such a sample back until a later reading agrees with the one before it, and
 * otherwise calls the name unknown (user/stacks/presumed.h). Nothing is presumed in a shallow stack.
 *
 * The innermost frames are always read.
 */
#pragma once

#include "walk.h"

#define SPAN_SHIFT 27
#define FRAMES_ALWAYS_READ 2
#define SHALLOW_STACK 16
#define STEADY_SPANS 2
#define STEADY_USES 2
/* At high rates, this bounds how many samples are held back. */
#define MAX_PRESUMED_USES 250

/* CPython's count sticks at 0 once it has run out. */
WALK_INLINE __u32 read_code_counter(struct walk *w)
{
	const struct py_runtime *runtime = &w->py.runtime;
	__u64 address =
	        runtime->counter_offset ? w->py.interp + runtime->counter_offset : runtime->counter_address;

	return address ? (__u32)read_word(w, address) : 0;
}

WALK_INLINE __u64 known_key(const struct walk *w)
{
	return mix(w->py.salt, w->py.code.address);
}

/* The entry for py.code's address, or the one to give up for it. */
WALK_INLINE struct known_code *known_entry(struct walk *w, __u64 key)
{
	__u64 index = key >> 32;

	OPAQUE(index);

	struct known_code *set = w->known[index & (KNOWN_SETS - 1)];

	if (set[0].key == key)
		return set;
	return set[1].key == key || (__s32)(set[1].span - set[0].span) < 0 ||
	                       (set[1].span == set[0].span && set[1].streak < set[0].streak)
	               ? set + 1
	               : set;
}

/* Fills in py.code without a read, if this walk has read it already, or else if `may_presume` and it is
 * proven or steady. */
WALK_INLINE bool recall_code(struct walk *w, bool may_presume)
{
	struct python_state *py = &w->py;
	__u64 key = known_key(w);
	struct known_code *known = known_entry(w, key);

	if (known->key != key)
		return false;
	py->code.is_presumed = known->walk_number != py->walk_number;
	if (py->code.is_presumed && py->code_counter) {
		if (!may_presume || known->counter != py->code_counter)
			return false;
		py->code.is_presumed = false;
		py->chain.flags |= CHAIN_PROVEN;
		known->span = w->sample.time >> SPAN_SHIFT;
	}
	if (py->code.is_presumed &&
	    !(may_presume && known->streak >= STEADY_SPANS &&
	      known->span == (__u32)(w->sample.time >> SPAN_SHIFT) && known->uses++ < MAX_PRESUMED_USES))
		return false;
	py->code.tag = known->tag;
	py->code.first_traceable = known->first_traceable;
	py->code.bytecode_copies = 0;
	return true;
}

/* After py.code has been read. One whose names found the ring full must be read again. */
WALK_INLINE void remember_code(struct walk *w, bool is_sent)
{
	struct python_state *py = &w->py;
	__u64 key = known_key(w);
	struct known_code *known = known_entry(w, key);
	__u32 span = w->sample.time >> SPAN_SHIFT;

	if (known->key != key || known->tag != py->code.tag || span - known->span > 1)
		known->streak = known->uses = 0;
	else if (span != known->span)
		known->streak =
		        known->uses < STEADY_USES ? 0 : known->streak + (known->streak < STEADY_SPANS);
	known->uses = span != known->span                ? 1
	              : known->uses >= MAX_PRESUMED_USES ? STEADY_USES
	                                                 : known->uses + 1;
	known->key = py->code.first_traceable <= 0xffff ? key : 0;
	known->counter = is_sent ? py->code_counter : 0;
	known->tag = py->code.tag;
	known->walk_number = py->walk_number;
	known->span = span;
	known->first_traceable = py->code.first_traceable;
}
