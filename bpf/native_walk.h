/*
 * The native walk: from w->registers to the thread's entry point, by the rules of .eh_frame. It appends
 * to the sample after the Python entries, whose pins let it go on beyond code that it cannot unwind.
 */
#pragma once

#include "walk.h"

/* Further than this, a frame pointer is more likely a stray value. */
#define MAX_GUESSED_FRAME (128 << 10)

/* Sets w->rule for w->lookup_pc. */
WALK_INLINE enum rule_search env_find_rule(struct walk *w);

WALK_INLINE bool read_stack(struct walk *w, __u64 address, __u64 *value)
{
	if (!window_holds(&w->window, address, 8)) {
		/* Saved registers lie just below the return address that is read first. */
		__u64 page = address & ~(__u64)(READ_GRANULE - 1);
		__u64 start = address - page > 64 ? address - 64 : page;

		if (address & 7 || !window_fill(w, start, page + READ_GRANULE - start))
			return false;
	}
	*value = LOAD(64, window_at(&w->window, address));
	return true;
}

WALK_INLINE bool read_register(struct walk *w, __u32 number, __u64 *value)
{
	struct registers *registers = &w->registers;

	OPAQUE(number);
	number &= ARCH_REGISTERS - 1;
	if (!(registers->known >> number & 1)) {
		w->missed_register = true;
		return false;
	}
	*value = registers->value[number];
	if (!(registers->spilled >> number & 1))
		return true;
	/* A slot behind the window is not worth moving the window for. */
	if (window_holds(&w->window, *value, 8)) {
		*value = LOAD(64, window_at(&w->window, *value));
		return true;
	}
	return env_read(w, value, 8, *value);
}

/* The functions that unwind one frame return END_COMPLETE if they did, or why not. */

WALK_INLINE int find_cfa(struct walk *w)
{
	const struct unwind_rule *rule = &w->rule;
	__u64 cfa;

	if (!read_register(w, rule->cfa_register, &cfa))
		return END_NO_CFI;
	cfa += rule->cfa_offset;
	if (rule->kind == RULE_PLT && (w->registers.pc & 15) >= (__u64)rule->cfa_addend)
		cfa += 8;
	if (rule->kind == RULE_DEREF) {
		if (!env_read(w, &cfa, 8, cfa))
			return END_UNREADABLE;
		cfa += rule->cfa_addend;
	}
	w->cfa = cfa;
	return END_COMPLETE;
}

/* What the rule's offsets count from. */
WALK_INLINE __u64 slot_base(const struct walk *w)
{
	return w->cfa + (w->rule.kind == RULE_FRAME ? (__s64)w->rule.cfa_addend * FAR_SLOT_UNIT : 0);
}

WALK_INLINE int restore_saved(struct walk *w)
{
	const __u8 numbers[ARCH_SAVED_COUNT] = ARCH_SAVED;
	struct registers *registers = &w->registers;
	const struct unwind_rule *rule = &w->rule;
	__u32 kept = 1U << ARCH_SP;
	__u64 base = slot_base(w);
	__u64 fp = 0;

	if (rule->fp_based && !read_register(w, ARCH_FP, &fp))
		return END_NO_CFI;
	UNROLLED for (int i = 0; i < ARCH_SAVED_COUNT; i++)
	{
		__u32 bit = 1U << numbers[i];
		bool from_fp = rule->fp_based >> i & 1;

		kept |= bit;
		if (rule->saved[i] == SAVED_LOST) {
			registers->known &= ~bit;
		} else if (from_fp || rule->saved[i] != SAVED_SAME) {
			registers->value[numbers[i]] = (from_fp ? fp : base) + (rule->saved[i] & ~7);
			registers->known |= bit;
			registers->spilled |= bit;
		}
	}
	registers->known &= kept;
	return END_COMPLETE;
}

/* Moves to the caller, given w->cfa and w->rule. */
STEP(pop_frame)
{
	struct registers *registers = &w->registers;
	__u64 sp = registers->value[ARCH_SP];
	__u64 pc;

	/* Only a frame that keeps its return address in a register, or in its caller's, can be empty. */
	if (w->cfa < sp || (w->cfa == sp && w->rule.ra_register == RA_ON_STACK && w->rule.ra_offset < 0))
		return END_BAD_FRAME;
	if (w->rule.ra_register != RA_ON_STACK) {
		if (!read_register(w, w->rule.ra_register, &pc))
			return END_NO_CFI;
	} else if (!read_stack(w, slot_base(w) + w->rule.ra_offset, &pc)) {
		return END_UNREADABLE;
	}

	int end = restore_saved(w);

	if (end)
		return end;
	registers->value[ARCH_SP] = w->cfa;
	registers->pc = ARCH_STRIP_RETURN_ADDRESS(pc);
	registers->pc_is_exact = false;
	return END_COMPLETE;
}

STEP(pop_signal_frame)
{
	const __u8 indexes[ARCH_REGISTERS] = ARCH_SIGNAL_INDEXES;
	struct registers *registers = &w->registers;

	if (!env_read(w, w->text, (ARCH_SIGNAL_PC + 1) * 8,
	              registers->value[ARCH_SP] + ARCH_SIGNAL_REGISTERS))
		return END_UNREADABLE;
	UNROLLED for (int i = 0; i < ARCH_REGISTERS; i++) registers->value[i] = w->text[indexes[i]];
	registers->pc = w->text[ARCH_SIGNAL_PC];
	registers->known = ~0U;
	registers->spilled = 0;
	registers->pc_is_exact = true;
	return END_COMPLETE;
}

/* Sets w->rule if the code at the PC is a sequence that we know. */
STEP(recognize_code)
{
	__u64 code = read_word(w, w->registers.pc);

#define KNOWN(bytes, mask, rule_kind, frame_size, ra, fp_slot)                                               \
	if ((code & (mask)) == (bytes)) {                                                                    \
		w->rule.kind = rule_kind;                                                                    \
		w->rule.cfa_offset = frame_size;                                                             \
		w->rule.ra_register = ra;                                                                    \
		w->rule.saved[0] = fp_slot;                                                                  \
		return 1;                                                                                    \
	}
	w->rule = (struct unwind_rule){.cfa_register = ARCH_SP, .ra_offset = ARCH_KNOWN_RA_OFFSET};
	ARCH_KNOWN_CODE(KNOWN)
#undef KNOWN
	return 0;
}

STEP(pass_pin)
{
	__u64 index = w->pin_index;

	OPAQUE(index);
	if (index >= MAX_PYTHON_ENTRIES || index >= w->sample.chains[0].entries)
		return 0;
	if (w->entries[index].python.kind == PY_PIN &&
	    w->entries[index].python.value >= w->registers.value[ARCH_SP]) {
		w->pin = w->entries[index].python.value;
		return 0;
	}
	w->pin_index++;
	return 1;
}
REPEATED(pass_pins, pass_pin, MAX_PYTHON_ENTRIES / 64)

STEP(find_pin)
{
	w->pin = 0;
	return pass_pins(w);
}

/* The innermost pin that lies above SP, or 0. */
WALK_INLINE __u64 next_pin(struct walk *w)
{
	RUN(find_pin, w);
	return w->pin;
}

/* The guess needs the caller's rule, and that is not at hand. */
#define GUESS_LATER 2

/* Sets w->rule to follow the frame pointer, if that leads to code without passing an activation. */
STEP(guess_frame)
{
	__u64 sp = w->registers.value[ARCH_SP];
	__u64 pin = next_pin(w);
	__u64 fp;

	if (!read_register(w, ARCH_FP, &fp) || fp & 7 || fp - sp > MAX_GUESSED_FRAME ||
	    (pin && fp + 16 > pin))
		return 0;
	w->lookup_pc = ARCH_STRIP_RETURN_ADDRESS(read_word(w, fp + 8)) - 1;

	enum rule_search search = w->lookup_pc + 1 ? env_find_rule(w) : RULE_NOT_CODE;

	if (search == RULE_NOT_CODE)
		return 0;
#ifdef ARCH_ARM64
	/* A frame record may lie anywhere in its frame, so it gives the caller's FP, but not its SP. */
	if (search == RULE_LATER)
		return GUESS_LATER;
	if (w->rule.kind == RULE_FRAME && w->rule.cfa_register == ARCH_SP && w->rule.saved[0] < 0) {
		__u64 caller_sp = read_word(w, fp) - w->rule.saved[0] - w->rule.cfa_offset;

		if (caller_sp - (fp + 16) > 4096)
			return 0;
		sp = caller_sp;
	} else
#endif
		sp = fp + 16;
	w->rule = (struct unwind_rule){
	        .kind = RULE_FRAME,
	        .cfa_register = ARCH_FP,
	        .cfa_offset = (__s32)(sp - fp),
	        .ra_register = RA_ON_STACK,
	        .ra_offset = (__s16)(fp + 8 - sp),
	        .saved = {(__s16)(fp - sp), SAVED_LOST, SAVED_LOST, SAVED_LOST, SAVED_LOST, SAVED_LOST},
	};
	return 1;
}

WALK_INLINE union stack_entry *native_entry(struct walk *w, __u32 frame)
{
	__u64 index = (__u64)w->sample.python_entries + frame;

	OPAQUE(index);
	return frame < MAX_NATIVE_FRAMES && index < MAX_ENTRIES ? &w->entries[index] : 0;
}

/* After a failure: goes on from the next activation of the eval function, if its frame can be placed. */
STEP(resume_at_pin)
{
	__u64 pin = next_pin(w);
	union stack_entry *entry = native_entry(w, w->sample.native_frames);

	w->lookup_pc = w->anchor.pc;
	if (!pin || !entry || !w->anchor.pc || env_find_rule(w) != RULE_FOUND || w->rule.kind != RULE_FRAME)
		return 0;
	w->cfa = pin + w->anchor.pin_to_cfa;
	w->registers.known = 1U << ARCH_SP;
	if (RUN(pop_frame, w) != END_COMPLETE)
		return 0;
	entry->native.pc = w->anchor.pc;
	entry->native.sp = pin;
	entry->native.flags = NATIVE_AFTER_GAP;
	w->sample.native_frames++;
	return 1;
}

WALK_INLINE int end_native(struct walk *w, enum walk_end end)
{
	w->sample.native_end = end;
	return 0;
}

WALK_INLINE int fail_native(struct walk *w, enum walk_end end)
{
	return RUN(resume_at_pin, w) ? 1 : end_native(w, end);
}

/*
 * Nearly every frame has its return address on the stack, at a fixed distance from SP or FP, and no later
 * rule asks for another register. So while w->is_hasty those two alone are followed, and the caller walks
 * again if one was missed.
 */
WALK_INLINE bool pop_plain_frame(struct walk *w)
{
	const struct unwind_rule *rule = &w->rule;
	struct registers *registers = &w->registers;
	__u64 sp = registers->value[ARCH_SP];
	__u64 cfa = sp;
	__u64 pc;

	if (!w->is_hasty || rule->kind != RULE_FRAME || rule->ra_register != RA_ON_STACK ||
	    rule->cfa_addend || rule->fp_based || rule->saved[0] == SAVED_LOST ||
	    (rule->cfa_register != ARCH_SP && !read_register(w, rule->cfa_register, &cfa)))
		return false;
	cfa += rule->cfa_offset;
	if (cfa <= sp || !read_stack(w, cfa + rule->ra_offset, &pc))
		return false;
	if (rule->saved[0] != SAVED_SAME) {
		registers->value[ARCH_FP] = cfa + (rule->saved[0] & ~7);
		registers->known |= 1U << ARCH_FP;
		registers->spilled |= 1U << ARCH_FP;
	}
	registers->known &= 1U << ARCH_SP | 1U << ARCH_FP;
	registers->value[ARCH_SP] = cfa;
	registers->pc = ARCH_STRIP_RETURN_ADDRESS(pc);
	registers->pc_is_exact = false;
	return true;
}

STEP(native_step)
{
	struct registers *registers = &w->registers;
	union stack_entry *entry = native_entry(w, w->sample.native_frames);

	if (!entry)
		return end_native(w, END_TOO_DEEP);
	/* After a call that never returns, the return address belongs to the next function. */
	w->lookup_pc = registers->pc - !registers->pc_is_exact;

	enum rule_search search = env_find_rule(w);

	if (search == RULE_LATER)
		return end_native(w, END_NO_TABLE);
	if (search == RULE_NOT_CODE)
		return fail_native(w, END_BAD_FRAME);
	*entry = (union stack_entry){.native = {w->lookup_pc, registers->value[ARCH_SP],
	                                        registers->pc_is_exact ? NATIVE_EXACT : 0}};
	w->sample.native_frames++;

	if (pop_plain_frame(w))
		return 1;
	if (w->rule.kind == RULE_NONE && !RUN(recognize_code, w)) {
		int guess = RUN(guess_frame, w);

		if (!guess)
			return fail_native(w, END_NO_CFI);
		if (guess == GUESS_LATER) {
			/* User space goes on from this frame, and so adds it again. */
			w->sample.native_frames--;
			return end_native(w, END_NO_TABLE);
		}
		entry->native.flags |= NATIVE_GUESSED;
	}
	if (w->rule.kind == RULE_CLONE)
		w->rule.kind = !registers->pc_is_exact         ? RULE_UNUSABLE
		               : registers->value[ARCH_RESULT] ? RULE_FRAME
		                                               : RULE_OUTERMOST;
	if (w->rule.kind == RULE_OUTERMOST)
		return end_native(w, END_COMPLETE);
	if (w->rule.kind == RULE_UNUSABLE)
		return fail_native(w, END_NO_CFI);

	int end = w->rule.kind == RULE_SIGNAL ? RUN(pop_signal_frame, w) : find_cfa(w);

	if (!end && w->rule.kind != RULE_SIGNAL)
		end = RUN(pop_frame, w);
	return end ? fail_native(w, end) : 1;
}
REPEATED(native_steps, native_step, MAX_NATIVE_FRAMES / 64 + 1)

/* Adds to whatever native frames the sample has, and sets native_end. */
STEP(native_walk)
{
	w->window.size = 0;
	w->pin_index = 0;
	w->sample.native_end = END_TOO_DEEP;
	return native_steps(w);
}

WALK_INLINE void walk_native(struct walk *w)
{
	RUN(native_walk, w);
}
