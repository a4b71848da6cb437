#include "binary/instruction.h"

#include <capstone/capstone.h>

static const u8 endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};

static size_t after_endbr(const u8 *code, size_t size)
{
	return size >= sizeof(endbr64) && memcmp(code, endbr64, sizeof(endbr64)) == 0 ? sizeof(endbr64) : 0;
}

bool instruction_opens_frame(const u8 *code, size_t size)
{
	if (size < 8)
		return false;
	code += after_endbr(code, size);

	bool pushes = (code[0] & 0xf8) == 0x50 || (code[0] == 0x41 && (code[1] & 0xf8) == 0x50);
	bool subtracts = code[0] == 0x48 && (code[1] == 0x81 || code[1] == 0x83) && code[2] == 0xec;

	return pushes || subtracts;
}

size_t instruction_frame_pointer_setup(const u8 *code, size_t size)
{
	static const u8 push_and_move[] = {0x55, 0x48, 0x89, 0xe5};
	size_t at = after_endbr(code, size);

	return size >= at + 4 && memcmp(code + at, push_and_move, 4) == 0 ? at + 4 : 0;
}

bool instruction_ends_in_call(const u8 code[8])
{
	/* e8 and a distance; or ff, a ModRM byte whose middle bits are 2, and up to five more bytes. */
	for (int length = 2; length <= 7; length++)
		if (code[8 - length] == 0xff && (code[9 - length] & 0x38) == 0x10)
			return true;
	return code[3] == 0xe8;
}

bool instruction_open_capstone(size_t *capstone)
{
	return cs_open(CS_ARCH_X86, CS_MODE_64, capstone) == CS_ERR_OK;
}

u8 instruction_register(unsigned id)
{
	static const x86_reg names[][2] = {
	        {X86_REG_RAX, X86_REG_EAX},  {X86_REG_RDX, X86_REG_EDX},  {X86_REG_RCX, X86_REG_ECX},
	        {X86_REG_RBX, X86_REG_EBX},  {X86_REG_RSI, X86_REG_ESI},  {X86_REG_RDI, X86_REG_EDI},
	        {X86_REG_RBP, X86_REG_EBP},  {X86_REG_RSP, X86_REG_ESP},  {X86_REG_R8, X86_REG_R8D},
	        {X86_REG_R9, X86_REG_R9D},   {X86_REG_R10, X86_REG_R10D}, {X86_REG_R11, X86_REG_R11D},
	        {X86_REG_R12, X86_REG_R12D}, {X86_REG_R13, X86_REG_R13D}, {X86_REG_R14, X86_REG_R14D},
	        {X86_REG_R15, X86_REG_R15D},
	};

	for (size_t i = 0; i < COUNT(names); i++)
		if (names[i][0] == id || names[i][1] == id)
			return (u8)i;
	return REGISTER_ZERO;
}

/* Returns whether the operand is in memory. */
static bool read_operand(const cs_x86_op *operand, struct instruction *out)
{
	if (operand->type == X86_OP_IMM)
		out->constant = (u64)operand->imm;
	if (operand->type == X86_OP_REG)
		out->base = instruction_register(operand->reg);
	if (operand->type != X86_OP_MEM)
		return false;
	out->base = instruction_register(operand->mem.base);
	out->index = instruction_register(operand->mem.index);
	out->scale = (u64)operand->mem.scale;
	out->constant = (u64)operand->mem.disp + (operand->mem.base == X86_REG_RIP ? out->next : 0);
	out->thread_relative = operand->mem.segment == X86_REG_FS;
	/* Two words of the thread's block point at the block itself. */
	if (out->thread_relative && !operand->mem.base && !operand->mem.index &&
	    (out->constant == 0 || out->constant == 16)) {
		*out = (struct instruction){.next = out->next,
		                            .target = out->target,
		                            .base = REGISTER_THREAD_POINTER,
		                            .index = REGISTER_ZERO};
		return false;
	}
	return true;
}

static void translate_data(const cs_insn *decoded, const cs_x86_op *operands, struct instruction *out)
{
	bool in_memory = read_operand(&operands[1], out);

	switch (decoded->id) {
	case X86_INS_MOV:
	case X86_INS_MOVABS:
	case X86_INS_MOVSXD:
		out->kind = in_memory ? DO_LOAD : DO_SUM;
		break;
	case X86_INS_LEA:
		out->kind = DO_SUM;
		break;
	case X86_INS_ADD:
		out->kind = in_memory ? DO_ADD_LOADED : DO_SUM;
		if (!in_memory) {
			out->index = out->target;
			out->scale = 1;
		}
		break;
	case X86_INS_SHL:
		if (operands[1].type == X86_OP_IMM) {
			out->kind = DO_SUM;
			out->index = out->target;
			out->scale = 1ULL << (out->constant & 63);
			out->constant = 0;
		}
		break;
	case X86_INS_CMP:
	case X86_INS_TEST:
		out->target = REGISTER_ZERO;
		break;
	default:
		break;
	}
}

void instruction_translate(size_t capstone, const struct cs_insn *decoded, struct instruction *out)
{
	const cs_x86 *x86 = &decoded->detail->x86;

	if (decoded->id == X86_INS_HLT || decoded->id == X86_INS_UD2) {
		out->kind = DO_TRAP;
	} else if (cs_insn_group(capstone, decoded, CS_GRP_RET)) {
		out->kind = DO_RETURN;
	} else if (x86->op_count &&
	           (decoded->id == X86_INS_CALL || cs_insn_group(capstone, decoded, CS_GRP_JUMP))) {
		out->indirect = read_operand(&x86->operands[0], out);
		out->kind = decoded->id == X86_INS_CALL  ? DO_CALL
		            : decoded->id == X86_INS_JMP ? DO_JUMP
		                                         : DO_BRANCH;
	} else if (x86->op_count && x86->operands[0].type == X86_OP_REG && decoded->id != X86_INS_PUSH) {
		out->target = instruction_register(x86->operands[0].reg);
		if (x86->op_count == 2)
			translate_data(decoded, x86->operands, out);
	}
}
