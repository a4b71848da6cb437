#include "process/gdb_jit.h"

#include <sys/mman.h>
#include <unistd.h>

#include "binary/symtab.h"

#define DESCRIPTOR "__jit_debug_descriptor"
#define MAX_SECTIONS 1024
#define MAX_SECTION_BYTES (8U << 20)
/* For one range. Entries may all point at one large object. */
#define MAX_BYTES_READ (64U << 20)
#define MAX_NAME_BYTES (4U << 20)

struct descriptor {
	u32 version;
	u32 action;
	u64 relevant;
	u64 first;
};

struct entry {
	u64 next;
	u64 previous;
	u64 object;
	u64 size;
};

struct reader {
	struct remote *memory;
	struct address_range range;
	struct symbols *symbols;
	frame_section_vec frames;
	struct image code; /* A file with a copy of the range's code. */
	u64 bytes_read;
	/* Of the object at hand. */
	struct entry entry;
	Elf64_Ehdr header;
	VEC(Elf64_Shdr) sections;
};

u64 gdb_jit_descriptor(const struct image *image)
{
	SCOPED(symtab_free) struct symtab dynamic;
	SCOPED(symtab_free) struct symtab full = {0};

	symtab_open(&dynamic, image, SHT_DYNSYM, WINDOW_LOOKUP);

	Elf64_Sym symbol = symtab_find(&dynamic, DESCRIPTOR);

	if (symbol.st_shndx != SHN_UNDEF || !symtab_defines(&dynamic, "LLVMPY_CreateMCJITCompiler"))
		return symbol.st_value;
	/* llvmlite does not export it. Its size picks it out without reading megabytes of names. */
	symtab_open(&full, image, SHT_SYMTAB, WINDOW_PASS);
	full.names.step = WINDOW_LOOKUP;
	for (size_t i = 0; i < symtab_count(&full); i++) {
		symbol = symtab_at(&full, i);
		if (symbol.st_size == sizeof(struct descriptor) &&
		    ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT &&
		    strcmp(symtab_name(&full, symbol), DESCRIPTOR) == 0)
			return symbol.st_value;
	}
	return 0;
}

/* Leaves a NUL after the bytes, of which there are none if they cannot be read. */
static void read_bytes(struct reader *r, u64 address, u64 size, byte_vec *bytes)
{
	size = size <= MAX_SECTION_BYTES && r->bytes_read < MAX_BYTES_READ ? size : 0;
	r->bytes_read += size;
	vec_reserve(bytes, size + 1);
	bytes->len = remote_read(r->memory, address, bytes->items, size) ? size : 0;
	bytes->items[bytes->len] = 0;
}

static void read_section(struct reader *r, u64 index, byte_vec *bytes)
{
	Elf64_Shdr section = index < r->sections.len ? r->sections.items[index] : (Elf64_Shdr){0};
	bool is_inside =
	        section.sh_offset <= r->entry.size && section.sh_size <= r->entry.size - section.sh_offset;

	read_bytes(r, r->entry.object + section.sh_offset, is_inside ? section.sh_size : 0, bytes);
}

static bool is_wanted_code(const struct reader *r, const Elf64_Shdr *section)
{
	return section->sh_flags & SHF_EXECINSTR && section->sh_addr < r->range.end &&
	       section->sh_addr + section->sh_size > r->range.start;
}

/* Returns whether the object has code in the range. */
static bool read_headers(struct reader *r)
{
	bool is_wanted = false;

	if (!remote_read(r->memory, r->entry.object, &r->header, sizeof(r->header)) ||
	    memcmp(r->header.e_ident, ELFMAG, SELFMAG) != 0 || r->header.e_ident[EI_CLASS] != ELFCLASS64 ||
	    r->header.e_shnum > MAX_SECTIONS)
		return false;
	vec_reserve(&r->sections, r->header.e_shnum);
	r->sections.len = r->header.e_shnum;
	r->bytes_read += r->sections.len * sizeof(Elf64_Shdr);
	if (!remote_read(r->memory, r->entry.object + r->header.e_shoff, r->sections.items,
	                 r->sections.len * sizeof(Elf64_Shdr)))
		return false;
	vec_for(section, &r->sections)
		is_wanted |= is_wanted_code(r, section);
	return is_wanted;
}

/* An object names only what lies in its own sections, so that one which lies cannot take another's code. */
static void add_symbols(struct reader *r, const Elf64_Shdr *table)
{
	SCOPED(bytes_release) byte_vec entries = {0};
	SCOPED(bytes_release) byte_vec names = {0};

	read_section(r, (u64)(table - r->sections.items), &entries);
	read_section(r, table->sh_link, &names);
	for (struct cursor in = cursor_over(entries.items, entries.len);
	     in.left >= sizeof(Elf64_Sym) && r->symbols->names.len < MAX_NAME_BYTES;) {
		Elf64_Sym symbol;

		memcpy(&symbol, cursor_take(&in, sizeof(symbol)), sizeof(symbol));
		if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx >= r->sections.len ||
		    symbol.st_name >= names.len)
			continue;

		const Elf64_Shdr *code = &r->sections.items[symbol.st_shndx];
		const char *name = (const char *)names.items + symbol.st_name;
		/* Compilers differ on whether the value counts from the section or from 0. */
		u64 into = symbol.st_value - (symbol.st_value >= code->sh_addr ? code->sh_addr : 0);

		if (is_wanted_code(r, code) && symbol.st_size && into < code->sh_size &&
		    symbol.st_size <= code->sh_size - into)
			symbols_add(r->symbols, code->sh_addr + into, symbol.st_size, name,
			            strnlen(name, SYMTAB_MAX_NAME));
	}
}

/* The object's own copy of .eh_frame has not been relocated. The one that was loaded has. */
static void add_frames(struct reader *r, const Elf64_Shdr *section)
{
	struct frame_section frames = {.address = section->sh_addr};

	if (section->sh_addr)
		read_bytes(r, section->sh_addr, section->sh_size, &frames.bytes);
	else
		read_section(r, (u64)(section - r->sections.items), &frames.bytes);
	vec_push(&r->frames, frames);
}

static void read_object(struct reader *r)
{
	SCOPED(bytes_release) byte_vec names = {0};
	bool has_frames = false;

	read_section(r, r->header.e_shstrndx, &names);
	vec_for(section, &r->sections) {
		if (is_wanted_code(r, section) && r->code.sections.len < MAX_SECTIONS)
			vec_push(&r->code.sections, *section);
		if (section->sh_type == SHT_SYMTAB)
			add_symbols(r, section);
		if (!has_frames && section->sh_name < names.len &&
		    strcmp((const char *)names.items + section->sh_name, ".eh_frame") == 0) {
			add_frames(r, section);
			has_frames = true;
		}
	}
}

static void read_list(struct reader *r, u64 address)
{
	struct descriptor descriptor;
	u64 previous = 0;

	if (!remote_read(r->memory, address, &descriptor, sizeof(descriptor)) || descriptor.version != 1)
		return;
	address = descriptor.first;
	/* Each entry must point back at the last, which no loop can. The first may have gained one before it.
	 */
	for (int i = 0; i < GDB_JIT_MAX_OBJECTS && r->bytes_read < MAX_BYTES_READ &&
	                remote_read(r->memory, address, &r->entry, sizeof(r->entry)) &&
	                (!i || (r->entry.previous == previous && address != descriptor.first));
	     i++) {
		remote_renew(r->memory);
		if (read_headers(r))
			read_object(r);
		previous = address;
		address = r->entry.next;
	}
}

static void copy_code(struct reader *r)
{
	SCOPED(bytes_release) byte_vec code = {0};

	r->code.fd = memfd_create("pyebpf-code", MFD_CLOEXEC);
	vec_for(section, &r->code.sections) {
		u64 start = MAX(section->sh_addr, r->range.start);

		read_bytes(r, start, MIN(section->sh_addr + section->sh_size, r->range.end) - start, &code);
		if (pwrite(r->code.fd, code.items, code.len, (off_t)(start - r->range.start)) < 0)
			return;
	}
}

void gdb_jit_read(struct remote *memory, const u64 *descriptors, size_t count, struct address_range range,
                  struct symbols *symbols, struct unwind_table *table)
{
	struct reader r = {.memory = memory, .range = range, .symbols = symbols};

	*symbols = (struct symbols){0};
	for (size_t i = 0; i < count; i++)
		read_list(&r, descriptors[i]);
	symbols_sort(symbols);
	copy_code(&r);
	vec_push(
	        &r.code.segments,
	        (Elf64_Phdr){.p_type = PT_LOAD, .p_vaddr = range.start, .p_filesz = range.end - range.start});
	unwind_table_build_loaded(table, &r.code, &r.frames, range);
	fd_release(&r.code.fd);
	vec_free(&r.code.segments);
	vec_free(&r.code.sections);
	vec_for(frames, &r.frames)
		vec_free(&frames->bytes);
	vec_free(&r.frames);
	vec_free(&r.sections);
}
