#include "binary/cfi.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/hashmap.h"

#define MAX_REMEMBERED 16
/* A CIE's instructions run once for each FDE, so a long one would multiply the work. */
#define MAX_CIE_INSTRUCTIONS 256
#define NO_REGISTER 0xfe

struct cie {
	struct cursor instructions;
	u64 code_factor;
	s64 data_factor;
	u64 ra_column;
	u8 encoding;
	bool has_sized_augmentation;
	bool is_signal;
	bool usable;
};

/* A rule under construction. What the finished one cannot express makes it RULE_UNUSABLE. */
struct state {
	struct unwind_rule rule;
	s16 far_units; /* Of FAR_SLOT_UNIT, taken off the offsets from the CFA. */
	bool ra_undefined;
	bool ra_unusable;
};

struct machine {
	const struct cie *cie;
	const struct cfi_visitor *visitor; /* NULL while the CIE's instructions run. */
	struct state now;
	struct state initial;
	struct state remembered[MAX_REMEMBERED];
	size_t depth;
	u64 address;
	u64 end;
	bool stopped;
};

enum place {
	SAME,
	UNDEFINED,
	AT_CFA,
	AT_FP,
	IN_REGISTER,
	ELSEWHERE,
};

u64 cfi_read_pointer(struct cursor *in, u8 encoding, u64 address)
{
	u64 base = (encoding & 0x70) == DW_EH_PE_pcrel ? address : 0;

	switch (encoding & 0x0f) {
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return base + cursor_uint(in, 8);
	case DW_EH_PE_udata4:
		return base + cursor_uint(in, 4);
	case DW_EH_PE_sdata4:
		return base + (u64)(s32)cursor_uint(in, 4);
	case DW_EH_PE_udata2:
		return base + cursor_uint(in, 2);
	case DW_EH_PE_sdata2:
		return base + (u64)(s16)cursor_uint(in, 2);
	case DW_EH_PE_uleb128:
		return base + cursor_uleb(in);
	case DW_EH_PE_sleb128:
		return base + (u64)cursor_sleb(in);
	default:
		in->failed = true;
		return 0;
	}
}

static int saved_index(u64 column)
{
	static const u8 numbers[ARCH_SAVED_COUNT] = ARCH_SAVED;

	for (int i = 0; i < ARCH_SAVED_COUNT; i++)
		if (numbers[i] == column)
			return i;
	return -1;
}

static void place_return_address(struct state *state, u64 column, enum place place, s64 value)
{
	u64 holder = place == SAME ? column : (u64)value;
	bool on_stack = place == AT_CFA && value == (s16)value;
	bool in_register = (place == SAME || place == IN_REGISTER) && holder < ARCH_REGISTERS;

	state->ra_undefined = place == UNDEFINED;
	state->ra_unusable = !on_stack && !in_register;
	state->rule.ra_register = in_register ? (u8)holder : RA_ON_STACK;
	state->rule.ra_offset = (s16)(on_stack ? value : 0);
}

/* The first slot of a frame decides where offsets count from. The others lie near it. */
static s64 near_offset(struct state *state, s64 offset)
{
	bool is_first = state->rule.ra_register != RA_ON_STACK;

	for (int i = 0; i < ARCH_SAVED_COUNT; i++)
		is_first &= state->rule.saved[i] == SAVED_SAME || state->rule.saved[i] == SAVED_LOST;
	if (is_first)
		state->far_units = (s16)(offset == (s16)offset ? 0 : offset / FAR_SLOT_UNIT);
	return (s64)((u64)offset - (u64)((s64)state->far_units * FAR_SLOT_UNIT));
}

static void place_register(struct machine *m, u64 column, enum place place, s64 value)
{
	struct unwind_rule *rule = &m->now.rule;
	int index = saved_index(column);

	if (place == AT_CFA)
		value = near_offset(&m->now, value);
	if (column == m->cie->ra_column)
		place_return_address(&m->now, column, place, value);
	if (index < 0)
		return;

	bool fits = value == (s16)value && value % 8 == 0;
	bool has_slot = fits && (place == AT_FP || place == AT_CFA);

	if (place == AT_CFA && !value)
		value = SAVED_AT_CFA;
	rule->saved[index] = (s16)(has_slot ? value : place == SAME ? SAVED_SAME : SAVED_LOST);
	rule->fp_based = (u8)((rule->fp_based & ~(1 << index)) | (has_slot && place == AT_FP) << index);
}

static void restore_register(struct machine *m, u64 column)
{
	const struct state *initial = &m->initial;
	int index = saved_index(column);

	if (column == m->cie->ra_column) {
		m->now.ra_undefined = initial->ra_undefined;
		m->now.ra_unusable = initial->ra_unusable;
		m->now.rule.ra_register = initial->rule.ra_register;
		m->now.rule.ra_offset = initial->rule.ra_offset;
	} else if (index >= 0) {
		m->now.rule.saved[index] = initial->rule.saved[index];
		m->now.rule.fp_based =
		        (u8)((m->now.rule.fp_based & ~(1 << index)) | (initial->rule.fp_based & 1 << index));
	}
}

static void set_cfa(struct machine *m, enum rule_kind kind, u64 column, s64 offset, s64 addend)
{
	bool fits = column < ARCH_REGISTERS && offset == (s32)offset && addend == (s16)addend;

	m->now.rule.kind = fits ? kind : RULE_UNUSABLE;
	m->now.rule.cfa_register = column < ARCH_REGISTERS ? (u8)column : NO_REGISTER;
	m->now.rule.cfa_offset = (s32)offset;
	m->now.rule.cfa_addend = (s16)addend;
}

/* Compilers and assemblers use three shapes: register + offset, that dereferenced, and the PLT's. */
static void set_cfa_expression(struct machine *m, struct cursor in)
{
	static const u8 plt_start[] = {DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and};
	static const u8 plt_end[] = {DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus};
	u64 column = (u64)cursor_u8(&in) - DW_OP_breg0;
	s64 offset = cursor_sleb(&in);
	enum rule_kind kind = RULE_FRAME;
	s64 addend = 0;

	if (in.left == 9 && memcmp(in.at, plt_start, 4) == 0 && memcmp(in.at + 5, plt_end, 4) == 0) {
		kind = RULE_PLT;
		addend = cursor_take(&in, 9)[4] - DW_OP_lit0;
	} else if (in.left) {
		kind = cursor_u8(&in) == DW_OP_deref ? RULE_DEREF : RULE_UNUSABLE;
		if (in.left && cursor_u8(&in) == DW_OP_plus_uconst)
			addend = (s64)cursor_uleb(&in);
		else if (in.left)
			kind = RULE_UNUSABLE;
	}
	set_cfa(m, in.failed || in.left ? RULE_UNUSABLE : kind, column, offset, addend);
}

/* Only a slot at the frame pointer is followed: that is how realigned frames save their registers. */
static void place_by_expression(struct machine *m, u64 column, struct cursor in)
{
	bool from_fp = cursor_u8(&in) == DW_OP_breg0 + ARCH_FP;
	s64 offset = cursor_sleb(&in);

	place_register(m, column, from_fp && !in.left && !in.failed ? AT_FP : ELSEWHERE, offset);
}

static void emit_row(struct machine *m)
{
	struct unwind_rule rule = m->now.rule;

	if (rule.kind == RULE_FRAME)
		rule.cfa_addend = m->now.far_units;
	else if (m->now.far_units)
		rule.kind = RULE_UNUSABLE;
	if (m->cie->is_signal)
		rule = (struct unwind_rule){.kind = RULE_SIGNAL};
	else if (m->now.ra_undefined)
		rule = (struct unwind_rule){.kind = RULE_OUTERMOST};
	else if (m->now.ra_unusable || rule.kind == RULE_UNUSABLE || rule.kind == RULE_NONE)
		rule = (struct unwind_rule){.kind = RULE_UNUSABLE};
	if (m->visitor && m->address < m->end && !m->visitor->row(m->visitor->context, m->address, &rule))
		m->stopped = true;
}

static void advance(struct machine *m, u64 units)
{
	u64 distance = units * m->cie->code_factor;

	if (!distance || m->address >= m->end)
		return;
	emit_row(m);
	m->address += MIN(distance, m->end - m->address);
}

static s64 scaled(const struct machine *m, u64 factored)
{
	return (s64)(factored * (u64)m->cie->data_factor);
}

static bool run_register_instruction(struct machine *m, u8 opcode, struct cursor *in)
{
	u64 column = cursor_uleb(in);

	switch (opcode) {
	case DW_CFA_offset_extended:
		place_register(m, column, AT_CFA, scaled(m, cursor_uleb(in)));
		return true;
	case DW_CFA_offset_extended_sf:
		place_register(m, column, AT_CFA, scaled(m, (u64)cursor_sleb(in)));
		return true;
	case DW_CFA_GNU_negative_offset_extended:
		place_register(m, column, AT_CFA, scaled(m, -cursor_uleb(in)));
		return true;
	case DW_CFA_restore_extended:
		restore_register(m, column);
		return true;
	case DW_CFA_undefined:
	case DW_CFA_same_value:
		place_register(m, column, opcode == DW_CFA_undefined ? UNDEFINED : SAME, 0);
		return true;
	case DW_CFA_register:
		place_register(m, column, IN_REGISTER, (s64)cursor_uleb(in));
		return true;
	case DW_CFA_expression:
		place_by_expression(m, column, cursor_split(in, cursor_uleb(in)));
		return true;
	case DW_CFA_val_expression:
		cursor_take(in, cursor_uleb(in));
		place_register(m, column, ELSEWHERE, 0);
		return true;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		cursor_uleb(in);
		place_register(m, column, ELSEWHERE, 0);
		return true;
	case DW_CFA_def_cfa:
		set_cfa(m, RULE_FRAME, column, (s64)cursor_uleb(in), 0);
		return true;
	case DW_CFA_def_cfa_sf:
		set_cfa(m, RULE_FRAME, column, scaled(m, (u64)cursor_sleb(in)), 0);
		return true;
	case DW_CFA_def_cfa_register:
		set_cfa(m, RULE_FRAME, column, m->now.rule.cfa_offset, 0);
		return true;
	default:
		return false;
	}
}

static bool run_instruction(struct machine *m, struct cursor *in)
{
	u8 opcode = cursor_u8(in);
	u8 operand = opcode & 0x3f;

	switch (opcode & 0xc0 ? opcode & 0xc0 : opcode) {
	case DW_CFA_advance_loc:
		advance(m, operand);
		return true;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		advance(m, cursor_uint(in, 1U << (opcode - DW_CFA_advance_loc1)));
		return true;
	case DW_CFA_offset:
		place_register(m, operand, AT_CFA, scaled(m, cursor_uleb(in)));
		return true;
	case DW_CFA_restore:
		restore_register(m, operand);
		return true;
	case DW_CFA_def_cfa_offset:
		set_cfa(m, RULE_FRAME, m->now.rule.cfa_register, (s64)cursor_uleb(in), 0);
		return true;
	case DW_CFA_def_cfa_offset_sf:
		set_cfa(m, RULE_FRAME, m->now.rule.cfa_register, scaled(m, (u64)cursor_sleb(in)), 0);
		return true;
	case DW_CFA_def_cfa_expression:
		set_cfa_expression(m, cursor_split(in, cursor_uleb(in)));
		return true;
	case DW_CFA_remember_state:
		if (m->depth == MAX_REMEMBERED)
			return false;
		m->remembered[m->depth++] = m->now;
		return true;
	case DW_CFA_restore_state:
		if (!m->depth)
			return false;
		m->now = m->remembered[--m->depth];
		return true;
	case DW_CFA_GNU_args_size:
		cursor_uleb(in);
		return true;
	case DW_CFA_nop:
	case DW_CFA_AARCH64_negate_ra_state: /* The walker strips every return address. */
		return true;
	default:
		return run_register_instruction(m, opcode, in);
	}
}

static bool run(struct machine *m, struct cursor in)
{
	while (in.left && !m->stopped)
		if (!run_instruction(m, &in) || in.failed)
			return false;
	return true;
}

static struct cie read_cie(const Dwarf_CIE *entry)
{
	struct cursor data = cursor_over(entry->augmentation_data, entry->augmentation_data_size);
	struct cie cie = {
	        .instructions =
	                cursor_over(entry->initial_instructions,
	                            (size_t)(entry->initial_instructions_end - entry->initial_instructions)),
	        .code_factor = entry->code_alignment_factor,
	        .data_factor = entry->data_alignment_factor,
	        .ra_column = entry->return_address_register,
	        .has_sized_augmentation = entry->augmentation[0] == 'z',
	};

	for (const char *letter = entry->augmentation; *letter && !data.failed; letter++) {
		if (*letter == 'R')
			cie.encoding = cursor_u8(&data);
		else if (*letter == 'L')
			cursor_u8(&data);
		else if (*letter == 'P')
			cfi_read_pointer(&data, cursor_u8(&data), 0);
		else if (*letter == 'S')
			cie.is_signal = true;
		else if (!strchr("zBG", *letter))
			data.failed = true;
	}
	cie.usable = !data.failed && cie.instructions.left <= MAX_CIE_INSTRUCTIONS;
	return cie;
}

static bool is_bare(struct cursor instructions)
{
	while (instructions.left)
		if (cursor_u8(&instructions) != DW_CFA_nop)
			return false;
	return true;
}

/* Returns false once the visitor has had enough. */
static bool parse_fde(const struct cie *cie, struct cursor in, u64 address, const struct cfi_visitor *visitor)
{
	struct machine m = {.cie = cie};
	u64 start = cfi_read_pointer(&in, cie->encoding, address);
	u64 end = start + cfi_read_pointer(&in, cie->encoding & 0x0f, 0);

	if (cie->has_sized_augmentation)
		cursor_take(&in, cursor_uleb(&in));
	place_return_address(&m.now, cie->ra_column, SAME, 0);
	if (in.failed || end <= start || !run(&m, cie->instructions))
		return true;
	m.initial = m.now;
	m.visitor = visitor;
	m.address = start;
	m.end = end;
	visitor->function(visitor->context, start, end, is_bare(in));
	if (!run(&m, in))
		m.now = (struct state){.ra_unusable = true};
	if (!m.stopped)
		emit_row(&m);
	return !m.stopped;
}

static int split_entry(struct cursor section, Dwarf_Off offset, Dwarf_Off *next, Dwarf_CFI_Entry *entry)
{
	static const u8 ident[EI_NIDENT] = {[EI_CLASS] = ELFCLASS64, [EI_DATA] = ELFDATA2LSB};
	Elf_Data data = {.d_buf = (void *)section.at, .d_size = section.left, .d_version = EV_CURRENT};

	return dwarf_next_cfi(ident, &data, true, offset, next, entry);
}

bool cfi_parse_fde(struct cursor cie_entry, struct cursor fde, u64 address, const struct cfi_visitor *visitor)
{
	Dwarf_CFI_Entry entry;

	if (cie_entry.failed || split_entry(cie_entry, 0, &(Dwarf_Off){0}, &entry) ||
	    !dwarf_cfi_cie_p(&entry))
		return true;

	struct cie cie = read_cie(&entry.cie);

	return !cie.usable || parse_fde(&cie, fde, address, visitor);
}

void cfi_parse(const u8 *section, size_t size, u64 address, const struct cfi_visitor *visitor)
{
	SCOPED(hashmap_free) struct hashmap cies = HASHMAP(Dwarf_Off, struct cie);

	for (Dwarf_Off offset = 0, next = 0; offset < size; offset = next) {
		Dwarf_CFI_Entry entry;
		int result = split_entry(cursor_over(section, size), offset, &next, &entry);

		if (result > 0 || next <= offset)
			return;
		if (result < 0)
			continue;
		if (dwarf_cfi_cie_p(&entry)) {
			*(struct cie *)hashmap_put(&cies, &offset) = read_cie(&entry.cie);
			continue;
		}

		const struct cie *cie = hashmap_find(&cies, &entry.fde.CIE_pointer);

		if (cie && cie->usable && entry.fde.end >= entry.fde.start &&
		    !parse_fde(cie, cursor_over(entry.fde.start, (size_t)(entry.fde.end - entry.fde.start)),
		               address + (u64)(entry.fde.start - section), visitor))
			return;
	}
}
