#include "binary/symtab.h"

#include "base/text.h"
#include "bpf/arch.h"

/* Real chains have a few links. A hostile one may be endless. */
#define MAX_CHAIN 1024
#define MAX_IMPORTS 65536

/* A file may lack section headers and still run, so the loader's own tables are the fallback. */
static void open_dynamic(struct symtab *table, const struct image *image, u64 step)
{
	static const s64 neighbours[] = {DT_STRTAB, DT_VERSYM, DT_GNU_HASH, DT_HASH};
	u64 start = image_dynamic_value(image, DT_SYMTAB);
	u64 size = UINT64_MAX;

	/* Its size is not recorded: it ends where the next table begins. */
	for (size_t i = 0; i < COUNT(neighbours); i++)
		size = MIN(size, image_dynamic_value(image, neighbours[i]) - start);
	table->entries = file_window_at(image, start, size, step);
	table->names = file_window_at(image, image_dynamic_value(image, DT_STRTAB),
	                              image_dynamic_value(image, DT_STRSZ), step);
}

static void locate(struct symtab *table, const struct image *image, u32 type, u64 step)
{
	const Elf64_Shdr *section = image_section_of_type(image, type);

	*table = (struct symtab){0};
	if (section && section->sh_link < image->sections.len) {
		const Elf64_Shdr *strings = &image->sections.items[section->sh_link];

		table->entries = file_window_over(image, section->sh_offset, section->sh_size, step);
		table->names = file_window_over(image, strings->sh_offset, strings->sh_size, step);
	} else if (type == SHT_DYNSYM && !image->sections.len) {
		open_dynamic(table, image, step);
	}
	if (!table->names.size)
		table->entries.size = 0;
}

u64 symtab_size(const struct image *image, u32 type)
{
	struct symtab table;

	locate(&table, image, type, WINDOW_LOOKUP);
	return table.entries.size + table.names.size;
}

void symtab_open(struct symtab *table, const struct image *image, u32 type, u64 step)
{
	locate(table, image, type, step);
	if (type != SHT_DYNSYM)
		return;

	u64 gnu = image_dynamic_value(image, DT_GNU_HASH);

	/* Neither kind states its size, and neither needs as many bytes as the entries do, but for a header.
	 */
	table->is_gnu_hash = gnu;
	table->hash = file_window_at(image, gnu ? gnu : image_dynamic_value(image, DT_HASH),
	                             table->entries.size + WINDOW_PASS, WINDOW_LOOKUP);
}

void symtab_free(struct symtab *table)
{
	file_window_free(&table->entries);
	file_window_free(&table->names);
	file_window_free(&table->hash);
}

Elf64_Sym symtab_at(struct symtab *table, size_t index)
{
	Elf64_Sym symbol;

	file_window_entry(&table->entries, index, &symbol, sizeof(symbol));
	return symbol;
}

const char *symtab_name(struct symtab *table, Elf64_Sym symbol)
{
	return file_window_string(&table->names, symbol.st_name, SYMTAB_MAX_NAME);
}

static bool is_definition(struct symtab *table, size_t index, const char *name)
{
	Elf64_Sym symbol = symtab_at(table, index);

	return symbol.st_shndx != SHN_UNDEF && strcmp(symtab_name(table, symbol), name) == 0;
}

static u32 hash_word(struct symtab *table, u64 index)
{
	u32 word;

	file_window_entry(&table->hash, index, &word, sizeof(word));
	return word;
}

/*
 * .gnu.hash has a header of four words, a Bloom filter, each bucket's first symbol, and then a hash for each
 * symbol from the first defined one on. A bucket's symbols are neighbours; the last has an odd hash.
 */
static size_t search_gnu_hash(struct symtab *table, const char *name)
{
	u32 bucket_count = hash_word(table, 0);
	u32 first_hashed = hash_word(table, 1);
	u64 buckets = 4 + 2ULL * hash_word(table, 2);
	u32 wanted = 5381;

	for (const u8 *letter = (const u8 *)name; *letter; letter++)
		wanted = wanted * 33 + *letter;

	u64 first = bucket_count ? hash_word(table, buckets + wanted % bucket_count) : 0;

	for (u64 index = first; first && first >= first_hashed && index < first + MAX_CHAIN; index++) {
		u32 hash = hash_word(table, buckets + bucket_count + index - first_hashed);

		if ((hash | 1) == (wanted | 1) && is_definition(table, index, name))
			return index;
		if (hash & 1)
			break;
	}
	return SIZE_MAX;
}

/* .hash has a header of two words, each bucket's first symbol, and then each symbol's successor. */
static size_t search_sysv_hash(struct symtab *table, const char *name)
{
	u32 bucket_count = hash_word(table, 0);
	u32 wanted = 0;

	for (const u8 *letter = (const u8 *)name; *letter; letter++) {
		wanted = wanted * 16 + *letter;
		wanted = (wanted ^ (wanted >> 24 & 0xf0)) & 0x0fffffff;
	}

	u32 index = bucket_count ? hash_word(table, 2ULL + wanted % bucket_count) : 0;

	for (int i = 0; index && i < MAX_CHAIN; i++, index = hash_word(table, 2ULL + bucket_count + index))
		if (is_definition(table, index, name))
			return index;
	return SIZE_MAX;
}

static size_t search_all(struct symtab *table, const char *name)
{
	table->entries.step = table->names.step = WINDOW_WHOLE;
	for (size_t i = 0; i < symtab_count(table); i++)
		if (is_definition(table, i, name))
			return i;
	return SIZE_MAX;
}

Elf64_Sym symtab_find(struct symtab *table, const char *name)
{
	return symtab_at(table, !table->hash.size    ? search_all(table, name)
	                        : table->is_gnu_hash ? search_gnu_hash(table, name)
	                                             : search_sysv_hash(table, name));
}

bool symtab_imports_any(struct symtab *table, const char *const *patterns)
{
	/* .gnu.hash lists the defined symbols last. */
	size_t count =
	        table->is_gnu_hash ? MIN(hash_word(table, 1), symtab_count(table)) : symtab_count(table);

	for (size_t i = 1; i < MIN(count, MAX_IMPORTS); i++) {
		Elf64_Sym symbol = symtab_at(table, i);

		if (symbol.st_shndx == SHN_UNDEF && text_matches_any(symtab_name(table, symbol), patterns))
			return true;
	}
	return false;
}

static int by_address(const void *a, const void *b)
{
	return COMPARE(((const Elf64_Rela *)a)->r_offset, ((const Elf64_Rela *)b)->r_offset);
}

void relocations_load(relocation_vec *relocations, const struct image *image, u64 lowest, u64 highest)
{
	static const s64 tags[][2] = {{DT_RELA, DT_RELASZ}, {DT_JMPREL, DT_PLTRELSZ}};

	for (size_t i = 0; i < COUNT(tags); i++) {
		SCOPED(file_window_free)
		struct file_window table =
		        file_window_at(image, image_dynamic_value(image, tags[i][0]),
		                       image_dynamic_value(image, tags[i][1]), WINDOW_PASS);
		Elf64_Rela relocation;

		/* Most are relative ones, which no caller needs. The linker counts those that it puts first.
		 */
		for (u64 at = i ? 0 : image_dynamic_value(image, DT_RELACOUNT);
		     file_window_entry(&table, at, &relocation, sizeof(relocation)); at++)
			if (relocation.r_offset >= lowest && relocation.r_offset <= highest &&
			    relocation_kind(&relocation) != RELOCATION_OTHER)
				vec_push(relocations, relocation);
	}
	vec_sort(relocations, by_address);
}

const Elf64_Rela *relocations_find(const relocation_vec *relocations, u64 address)
{
	size_t count = vec_count_up_to(relocations, r_offset, address);

	return count && relocations->items[count - 1].r_offset == address ? &relocations->items[count - 1]
	                                                                  : NULL;
}

Elf64_Sym relocation_symbol(const Elf64_Rela *relocation, struct symtab *dynamic)
{
	size_t index = relocation ? ELF64_R_SYM(relocation->r_info) : 0;

	return index ? symtab_at(dynamic, index) : (Elf64_Sym){0};
}

enum relocation_kind relocation_kind(const Elf64_Rela *relocation)
{
#ifdef ARCH_X86_64
#define TYPE(x86_64, aarch64) R_X86_64_##x86_64
#else
#define TYPE(x86_64, aarch64) R_AARCH64_##aarch64
#endif
	switch (relocation ? ELF64_R_TYPE(relocation->r_info) : 0) {
	case TYPE(GLOB_DAT, GLOB_DAT):
	case TYPE(JUMP_SLOT, JUMP_SLOT):
		return RELOCATION_ADDRESS;
	case TYPE(COPY, COPY):
		return RELOCATION_COPY;
	case TYPE(DTPMOD64, TLS_DTPMOD):
		return RELOCATION_TLS_MODULE;
	case TYPE(TPOFF64, TLS_TPREL):
		return RELOCATION_TLS_OFFSET;
	case TYPE(TLSDESC, TLSDESC):
		return RELOCATION_TLS_DESCRIPTOR;
	default:
		return RELOCATION_OTHER;
	}
#undef TYPE
}
