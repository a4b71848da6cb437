#include "binary/stack_effect.h"

#include <capstone/capstone.h>

#include "bpf/arch.h"

/*
 * The size of a VEX or EVEX instruction, or 0. Capstone 4 lacks many of those, and they are most of a numeric
 * kernel. None moves the stack pointer.
 */
static size_t vector_size(const u8 *code, size_t size)
{
	size_t prefix = code[0] == 0x62 ? 4 : code[0] == 0xc4 ? 3 : code[0] == 0xc5 ? 2 : 0;

	if (!prefix || size < prefix + 3)
		return 0;

	u8 map = prefix == 2 ? 1 : code[1] & 7;
	u8 opcode = code[prefix];
	u8 mod = code[prefix + 1] >> 6;
	bool has_sib = mod != 3 && (code[prefix + 1] & 7) == 4;
	bool is_absolute = !mod && (code[prefix + 1 + has_sib] & 7) == 5;
	bool has_constant = map == 3 || (map == 1 && (opcode >> 2 == 0x70 >> 2 || opcode == 0xc2 ||
	                                              (opcode >= 0xc4 && opcode <= 0xc6)));

	/* vzeroupper has no operands. */
	if (map == 1 && opcode == 0x77)
		return prefix + 1;
	return prefix + 2 + has_sib + (mod == 1 ? 1 : mod == 2 || is_absolute ? 4 : 0) + has_constant;
}

static u8 whole_register(const cs_x86_op *operand)
{
	return operand->type == X86_OP_REG && operand->size == 8 ? instruction_register(operand->reg)
	                                                         : REGISTER_ZERO;
}

static bool is_based(const cs_x86_op *operand)
{
	return operand->type == X86_OP_MEM && !operand->mem.index && !operand->mem.segment;
}

static void translate_data(const cs_insn *decoded, struct stack_effect *effect)
{
	const cs_x86_op *to = &decoded->detail->x86.operands[0];
	const cs_x86_op *from = to + 1;

	effect->target = whole_register(to);
	effect->source = whole_register(from);
	if (decoded->id == X86_INS_MOV && is_based(to) && to->mem.base == X86_REG_RSP) {
		effect->action = STACK_STORE;
		effect->amount = to->mem.disp;
	} else if (decoded->id == X86_INS_LEA && is_based(from)) {
		effect->source = instruction_register(from->mem.base);
		effect->amount = from->mem.disp;
	} else if ((decoded->id == X86_INS_ADD || decoded->id == X86_INS_SUB) && from->type == X86_OP_IMM) {
		effect->source = effect->target;
		effect->amount = decoded->id == X86_INS_ADD ? (s32)from->imm : -(s64)(s32)from->imm;
	} else if (decoded->id != X86_INS_MOV) {
		return;
	}
	if (effect->target != REGISTER_ZERO && effect->source != REGISTER_ZERO)
		effect->action = STACK_MOVE;
}

static void translate(size_t capstone, const cs_insn *decoded, struct stack_effect *effect)
{
	const cs_x86 *x86 = &decoded->detail->x86;
	bool is_push = decoded->id == X86_INS_PUSH || decoded->id == X86_INS_PUSHFQ;

	if (decoded->id == X86_INS_NOP || decoded->id == X86_INS_INT3) {
		effect->action = STACK_PADDING;
	} else if (is_push || decoded->id == X86_INS_POP || decoded->id == X86_INS_POPFQ) {
		effect->action = is_push ? STACK_PUSH : STACK_POP;
		effect->source = effect->target =
		        x86->op_count ? whole_register(x86->operands) : REGISTER_ZERO;
	} else if (decoded->id == X86_INS_LEAVE) {
		effect->action = STACK_LEAVE;
	} else if (decoded->id == X86_INS_CALL) {
		effect->action = STACK_CALL;
	} else if (decoded->id == X86_INS_RET && !x86->op_count) {
		effect->action = STACK_RETURN;
	} else if (decoded->id == X86_INS_HLT || decoded->id == X86_INS_UD2) {
		effect->action = STACK_TRAP;
	} else if (cs_insn_group(capstone, decoded, CS_GRP_JUMP) ||
	           cs_insn_group(capstone, decoded, CS_GRP_BRANCH_RELATIVE)) {
		effect->action = decoded->id == X86_INS_JMP ? STACK_JUMP : STACK_BRANCH;
		effect->amount =
		        x86->op_count && x86->operands[0].type == X86_OP_IMM ? x86->operands[0].imm : 0;
	} else if (decoded->id == X86_INS_ENTER || cs_insn_group(capstone, decoded, CS_GRP_RET) ||
	           cs_insn_group(capstone, decoded, CS_GRP_IRET)) {
		effect->action = STACK_BEYOND_US;
	} else if (x86->op_count == 2) {
		translate_data(decoded, effect);
	}
}

static u16 written_by(const cs_insn *decoded)
{
	const cs_x86 *x86 = &decoded->detail->x86;
	u32 written = 0;

	for (u8 i = 0; i < x86->op_count; i++) {
		const cs_x86_op *operand = &x86->operands[i];
		u8 number = operand->type == X86_OP_REG && operand->access & CS_AC_WRITE
		                    ? instruction_register(operand->reg)
		                    : REGISTER_ZERO;

		written |= number < ARCH_REGISTERS ? 1U << number : 0;
	}
	return (u16)written;
}

bool stack_effect_of(struct decoder *decoder, const u8 *code, size_t size, u64 address,
                     struct stack_effect *effect)
{
	/* mov $15, %rax; syscall */
	static const u8 signal_return[] = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};

	*effect = (struct stack_effect){.size = (u8)vector_size(code, size)};
	if (size >= sizeof(signal_return) && memcmp(code, signal_return, sizeof(signal_return)) == 0)
		*effect = (struct stack_effect){.action = STACK_BEYOND_US, .size = sizeof(signal_return)};
	/* This is an instruction too, but far more likely data or filling. */
	if (size > 1 && !code[0] && !code[1])
		return false;
	if (effect->size)
		return effect->size <= size;
	if (!decoder->decoded || !cs_disasm_iter(decoder->capstone, &code, &size, &address, decoder->decoded))
		return false;
	effect->size = (u8)decoder->decoded->size;
	translate(decoder->capstone, decoder->decoded, effect);
	if (effect->action == STACK_NONE)
		effect->clobbered = written_by(decoder->decoded);
	return true;
}
