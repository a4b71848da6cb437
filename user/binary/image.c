#include "binary/image.h"

#include <gelf.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bpf/arch.h"

#ifdef ARCH_X86_64
#define OUR_MACHINE EM_X86_64
#else
#define OUR_MACHINE EM_AARCH64
#endif

#define MAX_SEGMENTS 256
#define MAX_SECTIONS 8192
#define MAX_SECTION_NAMES (1U << 20)
#define MAX_NOTES 4096
#define MAX_DYNAMIC_ENTRIES 512
#define MAX_SPARSE (4U << 20)
/* The largest page size, so that every mapping of the code starts at or after it. */
#define CODE_ALIGNMENT 0x10000

bool image_is_hollow(const struct image *image, u64 offset, u64 size)
{
	off_t hole = size > MAX_SPARSE ? lseek(image->fd, (off_t)offset, SEEK_HOLE) : -1;

	/* Real files have short runs of zeroes, which some file systems store as holes. */
	for (u64 missing = 0; hole >= 0 && (u64)hole < offset + size;) {
		off_t data = lseek(image->fd, hole, SEEK_DATA);

		missing += (data <= hole ? offset + size : MIN((u64)data, offset + size)) - (u64)hole;
		if (missing > size / 2)
			return true;
		hole = data <= hole ? -1 : lseek(image->fd, data, SEEK_HOLE);
	}
	return false;
}

bool image_read_range(const struct image *image, u64 offset, u64 size, byte_vec *bytes)
{
	bytes->len = 0;
	if (size > IMAGE_MAX_TABLE || offset > image->size || size > image->size - offset ||
	    image_is_hollow(image, offset, size))
		return false;
	/* A NUL after the end lets string tables be used as they are. */
	vec_reserve(bytes, size + 1);
	bytes->items[0] = bytes->items[size] = 0;
	if (pread(image->fd, bytes->items, size, (off_t)offset) != (ssize_t)size)
		return false;
	bytes->len = size;
	return true;
}

bool image_read_section(const struct image *image, const Elf64_Shdr *section, byte_vec *bytes)
{
	return section && section->sh_type != SHT_NOBITS && !(section->sh_flags & SHF_COMPRESSED) &&
	       image_read_range(image, section->sh_offset, section->sh_size, bytes);
}

const Elf64_Phdr *image_segment_at(const struct image *image, u64 address)
{
	vec_for(segment, &image->segments)
		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
			return segment;
	return NULL;
}

size_t image_read_at(const struct image *image, u64 address, void *buffer, size_t size)
{
	const Elf64_Phdr *segment = image_segment_at(image, address);

	if (!segment)
		return 0;

	u64 into = address - segment->p_vaddr;
	ssize_t got = pread(image->fd, buffer, MIN(size, segment->p_filesz - into),
	                    (off_t)(segment->p_offset + into));

	return got > 0 ? (size_t)got : 0;
}

static void find_build_id(struct image *image, u64 offset, u64 size)
{
	SCOPED(bytes_release) byte_vec notes = {0};

	image_read_range(image, offset, MIN(size, MAX_NOTES), &notes);
	for (struct cursor in = cursor_over(notes.items, notes.len); in.left && !image->build_id[0];) {
		u64 name_size = cursor_uint(&in, 4);
		u64 id_size = cursor_uint(&in, 4);
		u64 type = cursor_uint(&in, 4);
		const u8 *name = cursor_take(&in, (name_size + 3) & ~3ULL);
		const u8 *id = cursor_take(&in, (id_size + 3) & ~3ULL);

		if (in.failed || type != NT_GNU_BUILD_ID || name_size != 4 || memcmp(name, "GNU", 4) != 0 ||
		    id_size < 2 || id_size > sizeof(image->build_id) / 2)
			continue;
		for (size_t i = 0; i < id_size; i++)
			snprintf(image->build_id + 2 * i, 3, "%02x", id[i]);
	}
}

static void copy_headers(struct image *image, Elf *elf, const Elf64_Ehdr *header)
{
	GElf_Phdr segment;
	GElf_Shdr section;

	for (int i = 0; i < header->e_phnum && gelf_getphdr(elf, i, &segment); i++)
		vec_push(&image->segments, segment);
	for (size_t i = 0; i < header->e_shnum && gelf_getshdr(elf_getscn(elf, i), &section); i++)
		vec_push(&image->sections, section);
	vec_trim(&image->segments);
	vec_trim(&image->sections);
	if (header->e_shstrndx < image->sections.len &&
	    image->sections.items[header->e_shstrndx].sh_size < MAX_SECTION_NAMES)
		image_read_section(image, &image->sections.items[header->e_shstrndx], &image->section_names);
}

/* libelf sizes its tables from these fields, so they are checked first. */
static bool is_acceptable(const Elf64_Ehdr *header)
{
	return memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 && header->e_ident[EI_CLASS] == ELFCLASS64 &&
	       header->e_ident[EI_DATA] == ELFDATA2LSB && header->e_machine == OUR_MACHINE &&
	       header->e_phnum <= MAX_SEGMENTS && header->e_shnum <= MAX_SECTIONS &&
	       (header->e_shnum || !header->e_shoff);
}

bool image_open(struct image *image, int fd)
{
	Elf64_Ehdr header;
	struct stat status;
	Elf *elf = NULL;

	*image = (struct image){.fd = fd};
	if (fd >= 0 && fstat(fd, &status) == 0 && pread(fd, &header, sizeof(header), 0) == sizeof(header) &&
	    is_acceptable(&header) && elf_version(EV_CURRENT) != EV_NONE)
		elf = elf_begin(fd, ELF_C_READ, NULL);
	if (!elf) {
		image_close(image);
		return false;
	}
	image->size = (u64)status.st_size;
	image->entry = header.e_entry;
	copy_headers(image, elf, &header);
	elf_end(elf);
	image->is_executable = header.e_type == ET_EXEC || image_segment(image, PT_INTERP);

	/* A separate debug file keeps its sections' contents, but not its segments'. */
	const Elf64_Shdr *note = image_section(image, ".note.gnu.build-id");

	if (note)
		find_build_id(image, note->sh_offset, note->sh_size);
	vec_for(segment, &image->segments)
		if (segment->p_type == PT_NOTE && !image->build_id[0])
			find_build_id(image, segment->p_offset, segment->p_filesz);
	return true;
}

bool image_open_memory(struct image *image, const void *bytes, size_t size)
{
	int fd = memfd_create("pyebpf-image", MFD_CLOEXEC);

	if (fd >= 0 && write(fd, bytes, size) != (ssize_t)size)
		fd_release(&fd);
	return image_open(image, fd);
}

void image_close(struct image *image)
{
	fd_release(&image->fd);
	vec_free(&image->segments);
	vec_free(&image->sections);
	vec_free(&image->section_names);
	*image = IMAGE_CLOSED;
}

const Elf64_Shdr *image_section(const struct image *image, const char *name)
{
	vec_for(section, &image->sections)
		if (section->sh_name < image->section_names.len &&
		    strcmp((const char *)image->section_names.items + section->sh_name, name) == 0)
			return section;
	return NULL;
}

const Elf64_Shdr *image_section_of_type(const struct image *image, u32 type)
{
	vec_for(section, &image->sections)
		if (section->sh_type == type)
			return section;
	return NULL;
}

const Elf64_Phdr *image_segment(const struct image *image, u32 type)
{
	vec_for(segment, &image->segments)
		if (segment->p_type == type)
			return segment;
	return NULL;
}

u64 image_dynamic_value(const struct image *image, s64 tag)
{
	const Elf64_Phdr *segment = image_segment(image, PT_DYNAMIC);
	Elf64_Dyn entries[MAX_DYNAMIC_ENTRIES];
	size_t count = segment ? image_read_at(image, segment->p_vaddr, entries, sizeof(entries)) /
	                                 sizeof(entries[0])
	                       : 0;

	for (size_t i = 0; i < count && entries[i].d_tag != DT_NULL; i++)
		if (entries[i].d_tag == tag)
			return entries[i].d_un.d_val;
	return 0;
}

bool image_load_bias(const struct image *image, u64 start, u64 size, u64 offset, u64 *bias)
{
	vec_for(segment, &image->segments) {
		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) ||
		    segment->p_offset >= offset + size || segment->p_offset + segment->p_filesz <= offset)
			continue;
		*bias = start - offset - (segment->p_vaddr - segment->p_offset);
		return true;
	}
	return false;
}

u64 image_code_start(const struct image *image)
{
	u64 lowest = UINT64_MAX;

	vec_for(segment, &image->segments)
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
			lowest = MIN(lowest, segment->p_vaddr);
	return lowest == UINT64_MAX ? 0 : lowest & ~(u64)(CODE_ALIGNMENT - 1);
}

u64 image_code_end(const struct image *image)
{
	u64 highest = 0;

	vec_for(segment, &image->segments)
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
			highest = MAX(highest, segment->p_vaddr + segment->p_filesz);
	return highest;
}
