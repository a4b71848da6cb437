#include "binary/unwind_table.h"

#include "base/hashmap.h"
#include "binary/eh_frame_hdr.h"
#include "binary/instruction.h"
#include "binary/libc_stubs.h"
#include "binary/prologue.h"

#define MAX_RULES 65536
#define MAX_ENTRY_STUB 256
#define MAX_VDSO_BYTES 16384
#define NO_RULE 0
/* Of code without CFI: the instructions followed for one table, which take about half a second. */
#define MAX_INFERRED 400000
/* How far a function may reach into a part, or out of it. */
#define LONGEST_FUNCTION (128U << 10)
/* Any less between two functions is padding. */
#define LARGEST_PADDING 15

/* The rule at a function's first instruction, and in any function that has no frame. */
static const struct unwind_rule frameless = {
        .kind = RULE_FRAME,
        .cfa_register = ARCH_SP,
#ifdef ARCH_X86_64
        .cfa_offset = 8,
        .ra_register = RA_ON_STACK,
        .ra_offset = -8,
#else
        .ra_register = ARCH_LR,
#endif
};

struct piece {
	struct function_extent extent;
	u32 first_row;
	u32 row_count;
	bool is_lying; /* Its FDE has no instructions, although the function has a frame. */
};

struct builder {
	const struct image *image;
	u64 base;
	struct address_range range;
	bool in_file_order;
	VEC(struct piece) pieces;
	VEC(struct unwind_row) rows; /* In the file's order; rule_cell is still an index into `rules`. */
	VEC(struct unwind_rule) rules;
	struct hashmap rule_ids;
	bool skipping;
	bool lying;
	bool cut;
	u32 budget; /* Of instructions to follow. */
};

static u32 rule_id(struct builder *b, const struct unwind_rule *rule)
{
	u32 *id = hashmap_find(&b->rule_ids, rule);

	if (id)
		return *id;
	if (b->rules.len == MAX_RULES)
		return NO_RULE;
	vec_push(&b->rules, *rule);
	return *(u32 *)hashmap_put(&b->rule_ids, rule) = (u32)b->rules.len - 1;
}

static void begin_function(void *context, u64 start, u64 end, bool is_bare)
{
	struct builder *b = context;
	u8 code[16];

	b->skipping = start < b->base || end - b->base > UINT32_MAX;
	if (b->skipping)
		return;
	/* Assembly often has .cfi_startproc and nothing more. Believing it would follow stale stack words. */
	b->lying =
	        is_bare && instruction_opens_frame(code, image_read_at(b->image, start, code, sizeof(code)));
	vec_push(&b->pieces, (struct piece){.extent = {(u32)(start - b->base), (u32)(end - b->base), 0},
	                                    .first_row = (u32)b->rows.len,
	                                    .is_lying = b->lying});
}

static bool add_row(void *context, u64 address, const struct unwind_rule *rule)
{
	static const struct unwind_rule unusable = {.kind = RULE_UNUSABLE};
	struct builder *b = context;

	if (b->skipping)
		return true;

	struct piece *piece = &vec_last(&b->pieces);

	/* Only the split-off part of a function starts inside a frame, and it follows its main part. */
	if (b->in_file_order && !piece->row_count && b->pieces.len > 1 && rule->kind == RULE_FRAME &&
	    (rule->cfa_register != ARCH_SP || rule->cfa_offset != frameless.cfa_offset))
		piece[-1].extent.next_in_file = piece->extent.start;
	vec_push(&b->rows,
	         (struct unwind_row){(u32)(address - b->base), rule_id(b, b->lying ? &unusable : rule)});
	piece->row_count++;
	b->cut = b->rows.len + b->pieces.len >= UNWIND_MAX_ROWS;
	return !b->cut;
}

static void add_eh_frame(struct builder *b)
{
	const Elf64_Shdr *section = image_section(b->image, ".eh_frame");
	u64 address = section ? section->sh_addr : eh_frame_hdr_open(b->image).eh_frame;
	/* Without section headers its size is unknown, but a zero entry ends it. */
	struct file_window rest = file_window_at(b->image, section ? 0 : address, UINT64_MAX, WINDOW_WHOLE);
	SCOPED(bytes_release) byte_vec bytes = {0};

	if (section ? image_read_section(b->image, section, &bytes)
	            : image_read_range(b->image, rest.offset, rest.size, &bytes))
		cfi_parse(bytes.items, bytes.len, address, &(struct cfi_visitor){begin_function, add_row, b});
}

static bool is_covered(const struct builder *b, u64 address)
{
	vec_for(piece, &b->pieces)
		if (address - b->base >= piece->extent.start && address - b->base < piece->extent.end)
			return true;
	return false;
}

/* lld, and every linker on aarch64, leaves the PLT without CFI. */
static void add_plt(struct builder *b, const char *name)
{
	const Elf64_Shdr *section = image_section(b->image, name);

	if (!section || !section->sh_size || section->sh_addr + section->sh_size < section->sh_addr ||
	    section->sh_addr >= b->range.end || section->sh_addr + section->sh_size <= b->range.start ||
	    is_covered(b, MAX(section->sh_addr, b->range.start)))
		return;

	struct unwind_rule rule = frameless;
	u64 at = section->sh_addr;

	begin_function(b, at, at + section->sh_size, false);
	if (strcmp(name, ".plt") == 0 && section->sh_size > ARCH_PLT_HEADER) {
		/* The first entry pushes words for the lazy resolver. */
		add_row(b, at, &(struct unwind_rule){.kind = RULE_UNUSABLE});
		at += ARCH_PLT_HEADER;
#ifdef ARCH_X86_64
		rule.kind = RULE_PLT;
		rule.cfa_addend = image_section(b->image, ".plt.sec") ? 9 : 11;
#endif
	}
	add_row(b, at, &rule);
}

/* 0 if the code there returns: a plain library's entry address is just the start of its code. */
static u64 entry_stub_size(const struct image *image)
{
	SCOPED(decoder_close) struct decoder decoder;
	struct instruction instruction;
	bool after_call = false;

	decoder_open(&decoder, image);
	for (u64 at = image->entry;
	     at && at - image->entry < MAX_ENTRY_STUB && decoder_read(&decoder, at, &instruction);
	     at = instruction.next) {
		if (instruction.kind == DO_RETURN || instruction.kind == DO_BRANCH)
			break;
		/* On aarch64, glibc's ends with a call of abort() straight after the one that never returns.
		 */
		if (instruction.kind == DO_JUMP || instruction.kind == DO_TRAP ||
		    (instruction.kind == DO_CALL && after_call))
			return instruction.next - image->entry;
		after_call = instruction.kind == DO_CALL;
	}
	return 0;
}

/* Entry points, such as the loader's and musl's, are assembly that nothing called. */
static void add_entry_stub(struct builder *b)
{
	u64 entry = b->image->entry;
	u64 size = entry < b->range.end && entry + MAX_ENTRY_STUB > b->range.start ? entry_stub_size(b->image)
	                                                                           : 0;

	if (!size || entry > UINT64_MAX - size || is_covered(b, entry))
		return;
	vec_for(piece, &b->pieces)
		size = MIN(size, piece->extent.start - (entry - b->base));
	begin_function(b, entry, entry + size, false);
	add_row(b, entry, &(struct unwind_rule){.kind = RULE_OUTERMOST});
}

/* aarch64's vDSO has no CFI for the return from a signal, and a process that has ended has no code to read.
 */
static void add_signal_return(struct builder *b)
{
#ifdef ARCH_ARM64
	const u64 trampoline = 0xd4000001d2801168; /* mov x8, #139; svc #0 */
	u64 code;

	for (u64 at = b->base + 4; b->image->size <= MAX_VDSO_BYTES &&
	                           image_read_at(b->image, at, &code, sizeof(code)) == sizeof(code);
	     at += 4) {
		if (code != trampoline || is_covered(b, at))
			continue;
		/* From the nop before it, where a return address is looked up. */
		begin_function(b, at - 4, at + sizeof(code), false);
		add_row(b, at - 4, &(struct unwind_rule){.kind = RULE_SIGNAL});
		return;
	}
#else
	(void)b;
#endif
}

static int by_start(const void *a, const void *b)
{
	return COMPARE(((const struct piece *)a)->extent.start, ((const struct piece *)b)->extent.start);
}

/* Compilers pad with no-ops and traps, so this is all that most gaps need. */
static bool is_padding(const struct image *image, struct address_range gap)
{
	static const u8 padding[] = {0x00, 0x0f, 0x1f, 0x2e, 0x40, 0x44, 0x66, 0x80, 0x84, 0x90, 0xcc};
	u8 code[64];
	size_t size = gap.end - gap.start <= sizeof(code)
	                      ? image_read_at(image, gap.start, code, gap.end - gap.start)
	                      : 0;

	for (size_t i = 0; i < size; i++)
		if (!memchr(padding, code[i], sizeof(padding)))
			return false;
	return size;
}

static void infer_gap(struct builder *b, struct address_range gap, bool starts_function)
{
	if (gap.start < gap.end && gap.end - gap.start > LARGEST_PADDING && gap.start < b->range.end &&
	    gap.end > b->range.start && b->budget && !is_padding(b->image, gap))
		prologue_infer(b->image,
		               (struct prologue_search){gap, MIN(gap.end, b->range.end), starts_function},
		               &b->budget, &(struct cfi_visitor){begin_function, add_row, b});
}

static void join_function(UNUSED void *context, UNUSED u64 start, UNUSED u64 end, UNUSED bool is_bare)
{
}

/* The function keeps its extent, and gets new rows if its prologue gives any. */
static void infer_lying(struct builder *b, size_t index)
{
	struct piece old = b->pieces.items[index];
	struct address_range code = {b->base + old.extent.start, b->base + old.extent.end};

	begin_function(b, code.start, code.end, false);
	prologue_infer(b->image, (struct prologue_search){code, code.start + 1, true}, &b->budget,
	               &(struct cfi_visitor){join_function, add_row, b});
	if (vec_last(&b->pieces).row_count)
		b->pieces.items[index] = vec_last(&b->pieces);
	b->pieces.len--;
}

/* Fills the gaps between the pieces, and replaces those that lie. */
static void infer_missing(struct builder *b, const Elf64_Shdr *text)
{
	size_t count = b->pieces.len;

	if (!text || text->sh_addr < b->base || text->sh_size > UINT32_MAX)
		return;

	u64 at = MAX(text->sh_addr, b->range.start - MIN(b->range.start, LONGEST_FUNCTION));
	u64 end = MIN(text->sh_addr + text->sh_size,
	              b->range.end + MIN(UINT64_MAX - b->range.end, LONGEST_FUNCTION));
	bool starts_function = at == text->sh_addr;

	b->in_file_order = false;
	vec_sort(&b->pieces, by_start);
	for (size_t i = 0; i < count && !b->cut; i++) {
		struct piece piece = b->pieces.items[i];

		if (piece.is_lying && b->base + piece.extent.start < b->range.end &&
		    b->base + piece.extent.end > b->range.start)
			infer_lying(b, i);
		infer_gap(b, (struct address_range){at, MIN(b->base + piece.extent.start, end)},
		          starts_function);
		starts_function |= b->base + piece.extent.end >= at;
		at = MAX(at, b->base + piece.extent.end);
	}
	infer_gap(b, (struct address_range){at, end}, starts_function);
}

/* The piece that the stub lies in or goes on from, or else a new one. NULL if it is out of the table's reach.
 */
static struct piece *piece_for_stub(struct builder *b, const struct libc_stub *stub)
{
	u64 start = stub->code.start - b->base;

	if (stub->code.start < b->base || stub->code.end - b->base > UINT32_MAX)
		return NULL;
	vec_for(piece, &b->pieces)
		if (piece->extent.start <= start && start < (u64)piece->extent.end + !stub->is_whole_function)
			return piece;
	begin_function(b, stub->code.start, stub->code.end, false);
	return &vec_last(&b->pieces);
}

/* Gives the piece new rows: the stub's, and its old ones before and after the stub. */
static void lay_stub_over(struct builder *b, struct piece *piece, const struct libc_stub *stub)
{
	u32 old = piece->first_row, old_end = old + piece->row_count;
	struct unwind_row resumed = {(u32)(stub->code.end - b->base), NO_RULE};

	piece->first_row = (u32)b->rows.len;
	for (; old < old_end && b->rows.items[old].offset <= resumed.offset; old++) {
		struct unwind_row row = b->rows.items[old];

		resumed.rule_cell = row.rule_cell;
		if (row.offset < stub->code.start - b->base)
			vec_push(&b->rows, row);
	}
	for (u32 i = 0; i < stub->row_count; i++)
		vec_push(&b->rows, (struct unwind_row){(u32)(stub->rows[i].address - b->base),
		                                       rule_id(b, &stub->rows[i].rule)});
	if (resumed.offset < piece->extent.end)
		vec_push(&b->rows, resumed);
	for (; old < old_end; old++)
		vec_push(&b->rows, b->rows.items[old]);
	piece->row_count = (u32)b->rows.len - piece->first_row;
	piece->extent.end = MAX(piece->extent.end, resumed.offset);
}

static void add_libc_stubs(struct builder *b)
{
	libc_stub_vec stubs = {0};

	libc_stubs_find(b->image, b->range, &stubs);
	vec_for(stub, &stubs) {
		struct piece *piece = b->rows.len < UNWIND_MAX_ROWS / 2 ? piece_for_stub(b, stub) : NULL;

		if (piece)
			lay_stub_over(b, piece, stub);
	}
	vec_free(&stubs);
}

static void append_row(struct unwind_table *table, struct address_range range, u32 offset, u32 rule)
{
	if (table->row_count && table->base + offset >= range.end)
		return;
	/* Of the rows before the range, the last one counts. */
	if (table->base + offset <= range.start)
		offset = 0;
	if (table->row_count && table->cells[table->row_count - 1].offset == offset)
		table->row_count--;
	if (!table->row_count || table->cells[table->row_count - 1].rule_cell != rule)
		table->cells[table->row_count++] = (struct unwind_row){offset, rule};
}

static void assemble(struct unwind_table *table, struct builder *b)
{
	u32 covered = 0;

	table->cells = mem_resize(NULL, 1 + b->rows.len + b->pieces.len + b->rules.len * RULE_CELLS,
	                          sizeof(*table->cells));
	append_row(table, b->range, 0, NO_RULE);
	vec_sort(&b->pieces, by_start);
	vec_for(piece, &b->pieces) {
		if (piece->extent.start < covered || !piece->row_count)
			continue;
		for (u32 i = piece->first_row; i < piece->first_row + piece->row_count; i++)
			append_row(table, b->range, b->rows.items[i].offset, b->rows.items[i].rule_cell);
		covered = piece->extent.end;
		append_row(table, b->range, covered, NO_RULE);
		vec_push(&table->functions, piece->extent);
	}
	vec_trim(&table->functions);
	for (u32 i = 0; i < table->row_count; i++)
		table->cells[i].rule_cell = table->row_count + table->cells[i].rule_cell * RULE_CELLS;
	memcpy(table->cells + table->row_count, b->rules.items, b->rules.len * sizeof(struct unwind_rule));
	table->cell_count = table->row_count + (u32)b->rules.len * RULE_CELLS;
}

static struct builder begin_table(const struct image *image, struct address_range range)
{
	struct builder b = {.image = image,
	                    .base = image_code_start(image),
	                    .range = range,
	                    .budget = MAX_INFERRED,
	                    .rule_ids = HASHMAP(struct unwind_rule, u32)};

	rule_id(&b, &(struct unwind_rule){.kind = RULE_NONE});
	return b;
}

static void finish_table(struct unwind_table *table, struct builder *b)
{
	static const char *const plts[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};

	*table = (struct unwind_table){.base = b->base, .cut = b->cut};
	for (size_t i = 0; i < COUNT(plts); i++)
		add_plt(b, plts[i]);
	add_entry_stub(b);
	add_signal_return(b);
	infer_missing(b, image_section(b->image, ".text"));
	add_libc_stubs(b);
	assemble(table, b);
	vec_free(&b->pieces);
	vec_free(&b->rows);
	vec_free(&b->rules);
	hashmap_free(&b->rule_ids);
}

void unwind_table_build(struct unwind_table *table, const struct image *image)
{
	struct builder b = begin_table(image, ALL_ADDRESSES);

	b.in_file_order = true;
	add_eh_frame(&b);
	finish_table(table, &b);
}

void unwind_table_build_part(struct unwind_table *table, const struct image *image,
                             struct address_range range)
{
	struct builder b = begin_table(image, range);
	struct eh_frame_hdr header = eh_frame_hdr_open(image);

	/* An entry stub may straddle either end of the range, and its extent depends on the FDEs around it.
	 */
	eh_frame_hdr_parse(&header, range.start - MIN(range.start, MAX_ENTRY_STUB),
	                   range.end + MIN(UINT64_MAX - range.end, MAX_ENTRY_STUB),
	                   &(struct cfi_visitor){begin_function, add_row, &b});
	finish_table(table, &b);
}

void unwind_table_build_loaded(struct unwind_table *table, const struct image *memory,
                               const frame_section_vec *sections, struct address_range range)
{
	struct builder b = begin_table(memory, range);

	b.base = range.start;
	vec_for(section, sections)
		cfi_parse(section->bytes.items, section->bytes.len, section->address,
		          &(struct cfi_visitor){begin_function, add_row, &b});
	/* LLVM gives no CFI to a function that cannot throw. */
	vec_for(code, &memory->sections)
		infer_missing(&b, code);
	finish_table(table, &b);
}

void unwind_table_free(struct unwind_table *table)
{
	free(table->cells);
	vec_free(&table->functions);
	*table = (struct unwind_table){0};
}

struct unwind_rule unwind_table_rule(const struct unwind_table *table, u64 address)
{
	const struct {
		const struct unwind_row *items;
		size_t len;
	} rows = {table->cells, table->row_count};
	struct unwind_rule rule = {.kind = RULE_NONE};
	size_t count = vec_count_up_to(&rows, offset, address - table->base);

	if (count)
		memcpy(&rule, &rows.items[rows.items[count - 1].rule_cell], sizeof(rule));
	return rule;
}

const struct function_extent *unwind_table_function(const struct unwind_table *table, u64 address)
{
	size_t count = vec_count_up_to(&table->functions, start, address - table->base);

	return count && address - table->base < table->functions.items[count - 1].end
	               ? &table->functions.items[count - 1]
	               : NULL;
}
