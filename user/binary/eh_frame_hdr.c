#include "binary/eh_frame_hdr.h"

#include <dwarf.h>

/* An index could list one large entry again and again, so each call parses only so much. */
#define MAX_PARSED (16U << 20)
#define LEAST_CHARGE 256
#define MAX_CIE 1024

struct index_entry {
	s32 function;
	s32 fde;
};

struct eh_frame_hdr eh_frame_hdr_open(const struct image *image)
{
	const Elf64_Phdr *segment = image_segment(image, PT_GNU_EH_FRAME);
	u8 start[24];
	size_t size = segment ? image_read_at(image, segment->p_vaddr, start, sizeof(start)) : 0;

	if (size < 4)
		return (struct eh_frame_hdr){0};

	struct cursor in = cursor_over(start + 4, size - 4);
	struct eh_frame_hdr header = {.address = segment->p_vaddr,
	                              .eh_frame = cfi_read_pointer(&in, start[1], segment->p_vaddr + 4)};

	if (in.failed)
		return (struct eh_frame_hdr){0};

	u64 count = cfi_read_pointer(&in, start[2], 0);

	/* Every linker uses this encoding, and libgcc searches no other. */
	if (!in.failed && start[0] == 1 && start[3] == (DW_EH_PE_datarel | DW_EH_PE_sdata4) &&
	    count <= IMAGE_MAX_TABLE / sizeof(struct index_entry))
		header.index = file_window_at(image, header.address + size - in.left,
		                              count * sizeof(struct index_entry), WINDOW_LOOKUP);
	return header;
}

size_t eh_frame_hdr_count(const struct eh_frame_hdr *header)
{
	return header->index.size / sizeof(struct index_entry);
}

/* The last entry whose function begins at or before the address, or else the first. */
static size_t search(const struct eh_frame_hdr *header, struct file_window *index, u64 address)
{
	size_t low = 0;

	for (size_t span = eh_frame_hdr_count(header); span > 1; span -= span / 2) {
		struct index_entry entry;

		file_window_entry(index, low + span / 2, &entry, sizeof(entry));
		if (header->address + (u64)entry.function <= address)
			low += span / 2;
	}
	return low;
}

/* A CIE or FDE, with the length that it starts with. */
static struct cursor read_entry(struct file_window *section, u64 at, u64 limit)
{
	struct cursor head = file_window_read(section, at, 4);
	u64 size = 4 + cursor_uint(&head, 4);

	return size <= limit ? file_window_read(section, at, size) : (struct cursor){.failed = true};
}

void eh_frame_hdr_parse(const struct eh_frame_hdr *header, u64 start, u64 end,
                        const struct cfi_visitor *visitor)
{
	if (!eh_frame_hdr_count(header))
		return;

	SCOPED(file_window_free) struct file_window index = header->index;
	SCOPED(file_window_free)
	struct file_window fdes = file_window_at(index.image, header->eh_frame, UINT64_MAX, READ_GRANULE);
	SCOPED(file_window_free) struct file_window cies = fdes;
	struct index_entry entry;
	u64 parsed = 0;

	for (size_t i = search(header, &index, start);
	     parsed < MAX_PARSED && file_window_entry(&index, i, &entry, sizeof(entry)) &&
	     header->address + (u64)entry.function < end;
	     i++) {
		u64 at = header->address + (u64)entry.fde - header->eh_frame;
		struct cursor fde = read_entry(&fdes, at, MAX_PARSED);

		parsed += MAX(fde.left, LEAST_CHARGE);
		cursor_take(&fde, 4);

		/* The distance back to its CIE. In a CIE, this field is 0. */
		u64 back = cursor_uint(&fde, 4);

		if (back && !cfi_parse_fde(read_entry(&cies, at + 4 - back, MAX_CIE), fde,
		                           header->eh_frame + at + 8, visitor))
			return;
	}
}
