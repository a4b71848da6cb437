/* What one x86-64 instruction does to the stack, and where it leads. Registers go by their DWARF numbers. */
#pragma once

#include "binary/instruction.h"

enum stack_action {
	STACK_NONE,
	STACK_PADDING,
	STACK_PUSH, /* `source`, which is REGISTER_ZERO for anything but a register. */
	STACK_POP,  /* Into `target`, likewise. */
	STACK_LEAVE,
	STACK_MOVE,  /* target = source + amount */
	STACK_STORE, /* *(SP + amount) = source */
	STACK_CALL,
	STACK_JUMP, /* To `amount`, or if that is 0, through a pointer. */
	STACK_BRANCH,
	STACK_RETURN,
	STACK_TRAP,
	STACK_BEYOND_US, /* It returns from a signal, or some such. */
};

struct stack_effect {
	enum stack_action action;
	s64 amount;
	u16 clobbered; /* A bit for each register that it leaves something unknown in. */
	u8 size;
	u8 source;
	u8 target;
};

/* Returns false if no instruction is there. */
bool stack_effect_of(struct decoder *decoder, const u8 *code, size_t size, u64 address,
                     struct stack_effect *effect);
