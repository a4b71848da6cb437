/*
 * An ELF file that is not to be trusted. Its headers are parsed once, by libelf; its contents are read
 * with pread(), never mapped, so a file that shrinks gives short reads and not SIGBUS. Only 64-bit files
 * of our own architecture are accepted. Reading is safe from several threads.
 */
#pragma once

#include <elf.h>

#include "base/cursor.h"
#include "base/error.h"

/* No single table of a file is read beyond this. */
#define IMAGE_MAX_TABLE (256U << 20)

struct image {
	int fd;
	u64 size;
	u64 entry;
	bool is_executable; /* Has an interpreter, or a fixed address. */
	VEC(Elf64_Phdr) segments;
	VEC(Elf64_Shdr) sections;
	byte_vec section_names;
	char build_id[65]; /* In hexadecimal, or empty. */
};

/* Takes over the descriptor, also on failure. Returns whether it is an ELF file that we can read. */
bool image_open(struct image *image, int fd);
/* Copies the bytes. */
bool image_open_memory(struct image *image, const void *bytes, size_t size);
void image_close(struct image *image);
#define IMAGE_CLOSED ((struct image){.fd = -1})

/* NULL if there is none. */
const Elf64_Shdr *image_section(const struct image *image, const char *name);
const Elf64_Shdr *image_section_of_type(const struct image *image, u32 type);
const Elf64_Phdr *image_segment(const struct image *image, u32 type);
/* The loadable segment whose bytes in the file hold the address. */
const Elf64_Phdr *image_segment_at(const struct image *image, u64 address);

/* The value of a DT_* entry for the loader, or 0. */
u64 image_dynamic_value(const struct image *image, s64 tag);

/* Whether the range is large and mostly holes: it cost its author nothing, and would cost us dearly. */
bool image_is_hollow(const struct image *image, u64 offset, u64 size);
/* These replace the contents of `bytes`, which the caller frees. They fail on a short read. */
bool image_read_range(const struct image *image, u64 offset, u64 size, byte_vec *bytes);
bool image_read_section(const struct image *image, const Elf64_Shdr *section, byte_vec *bytes);
/* Reads at a virtual address, up to the end of its segment. Returns the number of bytes. */
size_t image_read_at(const struct image *image, u64 address, void *buffer, size_t size);

/* What is added to a virtual address when the executable code at `offset` is mapped at `start`. */
bool image_load_bias(const struct image *image, u64 start, u64 size, u64 offset, u64 *bias);
/* The lowest page of any executable segment, or 0. */
u64 image_code_start(const struct image *image);
/* Where the last of them ends, or 0. */
u64 image_code_end(const struct image *image);

static inline void bytes_release(byte_vec *bytes)
{
	vec_free(bytes);
}
