/*
 * Machine code, reduced to the few operations that matter here and that both architectures share.
 * Capstone decodes; instruction_x86_64.c and instruction_arm64.c translate.
 */
#pragma once

#include "binary/image.h"

/* Registers go by their DWARF numbers, and these two follow them. */
#define REGISTER_THREAD_POINTER 32
#define REGISTER_ZERO 33
#define REGISTER_COUNT 34

#ifdef __x86_64__
#define REGISTER_ARGUMENT 5
#else
#define REGISTER_ARGUMENT 0
#endif
#define REGISTER_RESULT 0

enum instruction_kind {
	DO_OTHER,      /* Leaves something unknown in `target`, unless that is REGISTER_ZERO. */
	DO_SUM,        /* target = sum */
	DO_LOAD,       /* target = *sum */
	DO_ADD_LOADED, /* target += *sum */
	DO_CALL,       /* To the sum, or through it if `indirect`. */
	DO_JUMP,
	DO_BRANCH, /* May jump to the sum. */
	DO_RETURN,
	DO_TRAP,
};

/* The sum is base + index * scale + constant, plus the thread pointer if `thread_relative`. */
struct instruction {
	enum instruction_kind kind;
	u64 next;
	u64 constant;
	u64 scale;
	u8 target;
	u8 base;
	u8 index;
	bool thread_relative;
	bool indirect;
};

struct decoder {
	const struct image *image;
	size_t capstone;
	struct cs_insn *decoded;
	u64 start; /* The bytes that were last read. */
	size_t size;
	u8 bytes[1024];
};

void decoder_open(struct decoder *decoder, const struct image *image);
void decoder_close(struct decoder *decoder);
bool decoder_read(struct decoder *decoder, u64 address, struct instruction *instruction);
/* For a PLT stub: the slot that it jumps through. Otherwise 0. */
u64 decoder_stub_slot(struct decoder *decoder, u64 address);

/* The rest is for each architecture to define. */

/* Whether a function that starts with these bytes moves the stack pointer at once. */
bool instruction_opens_frame(const u8 *code, size_t size);
/* If it starts by setting up a frame pointer: how many bytes that takes. Otherwise 0. */
size_t instruction_frame_pointer_setup(const u8 *code, size_t size);
/* Whether the 8 bytes before a return address end in a call. */
bool instruction_ends_in_call(const u8 code[8]);
/* From Capstone's number. REGISTER_ZERO unless it is a general one. */
u8 instruction_register(unsigned id);
bool instruction_open_capstone(size_t *capstone);
void instruction_translate(size_t capstone, const struct cs_insn *decoded, struct instruction *instruction);
