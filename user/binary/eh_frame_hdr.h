/* The linker's index of .eh_frame by address, through which the CFI of some code is read without the rest. */
#pragma once

#include "binary/cfi.h"
#include "binary/file_window.h"

struct eh_frame_hdr {
	u64 address;  /* Its own, which the index counts from. */
	u64 eh_frame; /* The address of that section. */
	struct file_window
	        index; /* Never read itself, only copied. Empty if there is none that we can search. */
};

/* All zeroes if the file has none. It refers to the image, and needs no freeing. */
struct eh_frame_hdr eh_frame_hdr_open(const struct image *image);
size_t eh_frame_hdr_count(const struct eh_frame_hdr *header);
/* As cfi_parse(), for the FDEs that begin from `start` to before `end`, and the one before them. */
void eh_frame_hdr_parse(const struct eh_frame_hdr *header, u64 start, u64 end,
                        const struct cfi_visitor *visitor);
