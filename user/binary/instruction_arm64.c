#include "binary/instruction.h"

#include <capstone/capstone.h>

#define MRS_TPIDR_EL0 0xd53bd040

static u32 word_at(const u8 *code)
{
	u32 word;

	memcpy(&word, code, sizeof(word));
	return word;
}

/* Skips bti and paciasp. */
static size_t after_hints(const u8 *code, size_t size)
{
	size_t at = 0;

	while (at + 4 <= size && (word_at(code + at) & 0xfffff01f) == 0xd503201f)
		at += 4;
	return at;
}

bool instruction_opens_frame(const u8 *code, size_t size)
{
	size_t at = after_hints(code, size);
	u32 word = at + 4 <= size ? word_at(code + at) : 0;
	bool pushes_pair = (word & 0xffc003e0) == 0xa98003e0;
	bool moves_sp = (word & 0xbf8003ff) == 0x910003ff;

	return pushes_pair || moves_sp;
}

size_t instruction_frame_pointer_setup(const u8 *code, size_t size)
{
	size_t at = after_hints(code, size);

	/* stp x29, x30, [sp, #-N]!; mov x29, sp */
	return at + 8 <= size && (word_at(code + at) & 0xffc07fff) == 0xa9807bfd &&
	                       word_at(code + at + 4) == 0x910003fd
	               ? at + 8
	               : 0;
}

bool instruction_ends_in_call(const u8 code[8])
{
	u32 word = word_at(code + 4);

	/* bl, or blr with or without authentication. */
	return (word & 0xfc000000) == 0x94000000 || (word & 0xfefff000) == 0xd63f0000;
}

bool instruction_open_capstone(size_t *capstone)
{
	return cs_open(CS_ARCH_ARM64, CS_MODE_ARM, capstone) == CS_ERR_OK;
}

u8 instruction_register(unsigned id)
{
	if (id >= ARM64_REG_X0 && id <= ARM64_REG_X28)
		return (u8)(id - ARM64_REG_X0);
	if (id >= ARM64_REG_W0 && id <= ARM64_REG_W30)
		return (u8)(id - ARM64_REG_W0);
	return id == ARM64_REG_X29 ? 29 : id == ARM64_REG_X30 ? 30 : id == ARM64_REG_SP ? 31 : REGISTER_ZERO;
}

static u64 shifted(const cs_arm64_op *operand, u64 value)
{
	return operand->shift.type == ARM64_SFT_LSL ? value << (operand->shift.value & 63) : value;
}

/* Adds a register or a constant to the sum, or with a sign of -1 subtracts it. */
static void add_term(const cs_arm64_op *operand, u64 sign, struct instruction *out)
{
	if (operand->type == ARM64_OP_IMM) {
		out->constant = sign * shifted(operand, (u64)operand->imm);
	} else {
		out->index = instruction_register(operand->reg);
		out->scale = sign * shifted(operand, 1);
	}
}

static void translate_data(const cs_insn *decoded, const cs_arm64_op *operands, struct instruction *out)
{
	out->kind = DO_SUM;
	switch (decoded->id) {
	case ARM64_INS_ADR:
	case ARM64_INS_ADRP:
	case ARM64_INS_MOV:
	case ARM64_INS_MOVZ:
	case ARM64_INS_SXTW:
	case ARM64_INS_UXTW:
		add_term(&operands[1], 1, out);
		break;
	case ARM64_INS_MOVK: /* Compilers use it to fill in bits that are still zero. */
		out->base = out->target;
		add_term(&operands[1], 1, out);
		break;
	case ARM64_INS_ADD:
	case ARM64_INS_SUB:
		out->base = instruction_register(operands[1].reg);
		add_term(&operands[2], decoded->id == ARM64_INS_ADD ? 1 : ~0ULL, out);
		break;
	case ARM64_INS_LSL:
	case ARM64_INS_UBFIZ:
		out->kind = operands[2].type == ARM64_OP_IMM ? DO_SUM : DO_OTHER;
		out->index = instruction_register(operands[1].reg);
		out->scale = 1ULL << (operands[2].imm & 63);
		break;
	case ARM64_INS_LDR:
	case ARM64_INS_LDUR:
	case ARM64_INS_LDRSW:
		out->kind = operands[1].type == ARM64_OP_MEM ? DO_LOAD : DO_OTHER;
		out->base = instruction_register(operands[1].mem.base);
		out->index = instruction_register(operands[1].mem.index);
		out->scale = shifted(&operands[1], 1);
		out->constant = (u64)operands[1].mem.disp;
		break;
	default:
		out->kind = (word_at(decoded->bytes) & ~31U) == MRS_TPIDR_EL0 ? DO_SUM : DO_OTHER;
		out->base = REGISTER_THREAD_POINTER;
		break;
	}
}

void instruction_translate(size_t capstone, const struct cs_insn *decoded, struct instruction *out)
{
	const cs_arm64 *arm = &decoded->detail->arm64;
	bool calls = decoded->id == ARM64_INS_BL || decoded->id == ARM64_INS_BLR;
	bool writes_nothing = decoded->id == ARM64_INS_CMP || decoded->id == ARM64_INS_TST ||
	                      decoded->id == ARM64_INS_CMN || strncmp(decoded->mnemonic, "st", 2) == 0;

	if (decoded->id == ARM64_INS_BRK) {
		out->kind = DO_TRAP;
	} else if (decoded->id == ARM64_INS_RET) {
		out->kind = DO_RETURN;
	} else if (arm->op_count && (calls || cs_insn_group(capstone, decoded, CS_GRP_JUMP))) {
		const cs_arm64_op *destination = &arm->operands[arm->op_count - 1];
		bool always = decoded->id == ARM64_INS_BR ||
		              (decoded->id == ARM64_INS_B && arm->cc == ARM64_CC_INVALID);

		out->kind = calls ? DO_CALL : always ? DO_JUMP : DO_BRANCH;
		if (destination->type == ARM64_OP_IMM)
			out->constant = (u64)destination->imm;
		else
			out->base = instruction_register(destination->reg);
	} else if (arm->op_count >= 2 && arm->operands[0].type == ARM64_OP_REG && !writes_nothing) {
		out->target = instruction_register(arm->operands[0].reg);
		translate_data(decoded, arm->operands, out);
	}
}
