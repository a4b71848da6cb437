/* What /proc says about a process. Each call can find that the process has gone. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

struct proc_status {
	u32 parent;
	u32 threads;
	char comm[16];
	char state; /* As ps shows it. */
	bool is_kernel_thread;
	bool is_exiting; /* Of the leader alone. */
};

/* Executable memory, from /proc/PID/maps or from an mmap event. */
struct code_region {
	u64 start;
	u64 end;
	u64 offset;
	u64 device;
	u64 inode; /* 0 for anonymous memory and the vDSO. */
	const char *path;
};

/* Fails unless /proc shows our own PID namespace. */
int proc_check(struct error *error);
/* The inode number of our PID namespace, or 0 for the initial one. */
u32 proc_pid_namespace(void);
/* Appends the numbers in a directory such as /proc or /proc/PID/task. */
void proc_list(const char *directory, id_vec *ids);

bool proc_status(u32 pid, struct proc_status *status);
/* As ps shows it, or 0. Unlike proc_status(), it takes no longer the more threads there are. */
char proc_thread_state(u32 pid, u32 tid);
/* Whether every thread has exited, or is about to. */
bool proc_has_ended(u32 pid);
/* The last number on a line of /proc/PID/status, or with `first` the first; -1 if there is none. */
s64 proc_status_number(u32 pid, const char *key, bool first);
/* In the text of a file such as status, which may be NULL: the number after a key, or 0; and the same in kB
 * as bytes. */
u64 proc_number_after(const char *text, const char *key);
u64 proc_bytes_after(const char *text, const char *key);
/* Before Linux 6.2 that takes a listing, and it is 0 if there may be more than `most`. */
u64 proc_count_descriptors(u32 pid, u64 most);
/* A thread that still has the memory and the root. That is the leader, unless it has exited. */
u32 proc_live_thread(u32 pid);

/* Returns 0 or a negative errno. */
int proc_code_regions(u32 pid, void (*visit)(void *context, const struct code_region *region), void *context);

/* Each returns a descriptor, or -1. */
int proc_open_root(u32 pid);
/* The file that is mapped, whatever has its path now. */
int proc_open_mapped(u32 pid, const struct code_region *region);
/* /proc/TID/NAME, for reading. */
int proc_open_file(u32 tid, const char *name);

/* The arguments, each ended by a NUL; or NULL. The caller frees them. */
char *proc_arguments(u32 pid, size_t *size);
