/*
 * How a process sees files. It is noted while the process is still there, so that the source of a script that
 * has just ended can still be read.
 */
#pragma once

#include "base/source_file.h"
#include "process/rights.h"

/* Zeroed until it is noted. */
struct file_view {
	u64 started;     /* Unix time in nanoseconds, by which its program had loaded no file. */
	char *directory; /* The working one, within its root. NULL if that is not known. */
	struct rights rights;
	bool is_ours; /* It has our root and our mounts. */
};

/* `exec_age` is how long ago it ran exec, in nanoseconds, or 0 if that is not known. */
void file_view_note(struct file_view *view, u32 pid, u64 exec_age);
/* Keeps the rights in step with what BPF has seen as the process ran some code. */
void file_view_follow(struct file_view *view, u32 pid, struct file_identity seen);
void file_view_copy(struct file_view *to, const struct file_view *from);
void file_view_free(struct file_view *view);

enum view_result {
	VIEW_READ,
	VIEW_UNREADABLE,
	VIEW_LACKS_RIGHTS, /* We may not take the process's credentials. */
};

/*
 * As source_file_read(). The process must have been allowed to read the file as the view has it, and if it
 * lives, must still be. `pid` is 0 once it has ended. This may hang with the file's file system.
 */
enum view_result file_view_read(const struct file_view *view, u32 pid, const char *path,
                                struct source_file *file);
