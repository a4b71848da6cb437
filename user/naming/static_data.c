#include "naming/static_data.h"

#include "binary/symtab.h"
#include "bpf/arch.h"

#define MAX_DATA (16U << 20)

#ifdef ARCH_X86_64
#define RELATIVE R_X86_64_RELATIVE
#define ABSOLUTE R_X86_64_64
#else
#define RELATIVE R_AARCH64_RELATIVE
#define ABSOLUTE R_AARCH64_ABS64
#endif

static bool is_data(const Elf64_Phdr *segment)
{
	return segment->p_type == PT_LOAD && segment->p_flags & PF_W && segment->p_filesz &&
	       segment->p_vaddr + segment->p_filesz > segment->p_vaddr;
}

/* Packed relocations (DT_RELR) need nothing: their addends are in place already. */
static void relocate(struct static_data *data, const struct image *image)
{
	SCOPED(file_window_free)
	struct file_window table = file_window_at(image, image_dynamic_value(image, DT_RELA),
	                                          image_dynamic_value(image, DT_RELASZ), WINDOW_PASS);
	SCOPED(symtab_free) struct symtab dynamic;
	Elf64_Rela relocation;

	symtab_open(&dynamic, image, SHT_DYNSYM, WINDOW_LOOKUP);
	for (u64 i = 0; file_window_entry(&table, i, &relocation, sizeof(relocation)); i++) {
		u64 *word = (u64 *)static_data_at(data, relocation.r_offset, 1);

		if (word && ELF64_R_TYPE(relocation.r_info) == RELATIVE) {
			*word = (u64)relocation.r_addend;
		} else if (word && ELF64_R_TYPE(relocation.r_info) == ABSOLUTE) {
			Elf64_Sym symbol = relocation_symbol(&relocation, &dynamic);

			*word = symbol.st_shndx == SHN_UNDEF ? STATIC_DATA_IMPORTED
			                                     : symbol.st_value + (u64)relocation.r_addend;
		}
	}
}

void static_data_load(struct static_data *data, const struct image *image)
{
	u64 end = 0;

	*data = (struct static_data){.start = UINT64_MAX};
	/* patchelf, which wheels go through, adds a distant segment for the tables that it has moved. */
	vec_for(segment, &image->segments) {
		u64 start = MIN(data->start, segment->p_vaddr & ~7ULL);

		if (!is_data(segment) || MAX(end, segment->p_vaddr + segment->p_filesz) - start > MAX_DATA)
			continue;
		data->start = start;
		end = MAX(end, segment->p_vaddr + segment->p_filesz);
	}
	if (!end)
		return;
	vec_cover(&data->words, (end - data->start) / 8);
	vec_for(segment, &image->segments)
		if (is_data(segment) && segment->p_vaddr >= data->start &&
		    segment->p_vaddr + segment->p_filesz <= end)
			image_read_at(image, segment->p_vaddr,
			              (u8 *)data->words.items + (segment->p_vaddr - data->start),
			              segment->p_filesz);
	relocate(data, image);
}

void static_data_free(struct static_data *data)
{
	vec_free(&data->words);
}

const u64 *static_data_at(const struct static_data *data, u64 address, size_t count)
{
	u64 index = (address - data->start) / 8;

	return address % 8 == 0 && index < data->words.len && count <= data->words.len - index
	               ? data->words.items + index
	               : NULL;
}
