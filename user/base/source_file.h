/* Reads a file by the name that Python code gives as its own, which may lead into a zip archive. */
#pragma once

#include <sys/stat.h>

#include "base/vec.h"

#define SOURCE_MAX_BYTES (8U << 20)

struct source_file {
	byte_vec bytes;      /* With a NUL after them, and none among them. */
	struct statx status; /* Of the file, or of its archive. */
};

/*
 * `root` is a directory as for file_open_in_root(), or AT_FDCWD. Returns 0 or a negative errno, which is
 * -EINVAL for what cannot be source. The caller frees the file in either case.
 */
int source_file_read(struct source_file *file, int root, const char *path);
void source_file_free(struct source_file *file);
/* Unix time in nanoseconds. A copy keeps the time of its original, so the time of its birth counts too. */
u64 source_file_written(const struct source_file *file);
