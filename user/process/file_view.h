/*
 * How a process sees files. It is noted while the process is still there, so that the source of a script that
 * has just ended can still be read.
 */
#pragma once

#include "base/guard.h"
#include "base/source_file.h"

/* Zeroed until it is noted. */
struct file_view {
	u64 started;     /* Unix time in nanoseconds, by which its program had loaded no file. */
	char *directory; /* The working one, within its root. NULL if that is not known. */
	u32 uid;
	u32 gid;
	bool is_ours; /* It has our root and our mounts. */
};

/* `exec_age` is how long ago it ran exec, in nanoseconds, or 0 if that is not known. */
void file_view_note(struct file_view *view, u32 pid, u64 exec_age);
void file_view_copy(struct file_view *to, const struct file_view *from);
void file_view_free(struct file_view *view);

/*
 * As source_file_read(), but it returns whether it did. The process chooses the path, so a file that its user
 * may not read is refused. `pid` is 0 once the process has ended.
 */
bool file_view_read(const struct file_view *view, struct guard *guard, u32 pid, const char *path,
                    struct source_file *file);
