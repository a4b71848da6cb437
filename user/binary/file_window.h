/*
 * One table of a file, read a piece at a time, so that a few lookups in a large table cost little. A window
 * serves one thread; a copy of one that has not been read yet is another window.
 */
#pragma once

#include "binary/image.h"

/* How much one read takes: for scattered lookups, for a pass from end to end, or all of the table. */
#define WINDOW_LOOKUP 512
#define WINDOW_PASS (64U << 10)
#define WINDOW_WHOLE IMAGE_MAX_TABLE

struct file_window {
	const struct image *image;
	u64 offset; /* Of the table in the file. */
	u64 size;   /* 0 if the table is missing, too large, outside the file or hollow. */
	u64 step;   /* A WINDOW_*. It may be changed at any time. */
	u64 start;  /* Of `bytes` in the table. */
	byte_vec bytes;
};

struct file_window file_window_over(const struct image *image, u64 offset, u64 size, u64 step);
/* By virtual address. The table ends with its segment at the latest, so UINT64_MAX stands for any size. */
struct file_window file_window_at(const struct image *image, u64 address, u64 size, u64 step);
void file_window_free(struct file_window *window);

/* What these return is valid until the window's next use. The cursor has failed if the bytes are not there.
 */
struct cursor file_window_read(struct file_window *window, u64 at, u64 size);
/* "" if it cannot be read. One of more than `limit` bytes may come out cut. */
const char *file_window_string(struct file_window *window, u64 at, u64 limit);

/* Entry `index` of an array of such items. Returns false, and leaves zeroes, if it is not there. */
bool file_window_entry(struct file_window *window, u64 index, void *item, size_t size);
bool file_window_contains(struct file_window *window, const char *text);
