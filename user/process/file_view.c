#include "process/file_view.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "process/procfs.h"

/* Fields of /proc/PID/stat, as proc(5) numbers them. */
enum {
	STAT_PARENT = 4,
	STAT_FLAGS = 9,
	STAT_START_TIME = 22,
	STAT_START_STACK = 28,
};

#define PF_FORKNOEXEC 0x40
#define MAX_ANCESTORS 16

static bool read_stat(u32 pid, u64 fields[STAT_START_STACK + 1])
{
	SCOPED(mem_release) char *path = mem_format("/proc/%u/stat", pid);
	SCOPED(mem_release) char *text = file_read(path, 1024, NULL);
	char *rest = text ? strrchr(text, ')') : NULL;

	if (!rest || strlen(rest) < 4)
		return false;
	rest += 3;
	for (int i = STAT_PARENT; i <= STAT_START_STACK; i++)
		fields[i] = strtoull(rest, &rest, 10);
	return true;
}

/* A forked worker runs code that its parent loaded. The two have their stacks at one address. */
static u64 program_age(u32 pid, u64 exec_age)
{
	u64 own[STAT_START_STACK + 1] = {0};
	u64 parent[STAT_START_STACK + 1] = {0};

	if (!read_stat(pid, own) || (exec_age && !(own[STAT_FLAGS] & PF_FORKNOEXEC)))
		return exec_age;
	for (int i = 0;
	     i < MAX_ANCESTORS && own[STAT_FLAGS] & PF_FORKNOEXEC &&
	     read_stat((u32)own[STAT_PARENT], parent) && parent[STAT_START_STACK] == own[STAT_START_STACK];
	     i++)
		memcpy(own, parent, sizeof(own));

	/* The time is rounded down to a tick, and no interpreter gets to its script in less. */
	u64 started = (own[STAT_START_TIME] + 1) * (NS_PER_S / (u64)sysconf(_SC_CLK_TCK));
	u64 now = clock_read(CLOCK_BOOTTIME);

	return now - MIN(started, now);
}

static char *link_of(const char *process, const char *name)
{
	SCOPED(mem_release) char *path = mem_format("/proc/%s/%s", process, name);
	char target[PATH_MAX];

	return mem_copy(target, (size_t)MAX(readlink(path, target, sizeof(target)), 0));
}

void file_view_note(struct file_view *view, u32 pid, u64 exec_age)
{
	SCOPED(mem_release) char *process = mem_format("%u", proc_live_thread(pid));
	SCOPED(mem_release) char *root = link_of(process, "root");
	SCOPED(mem_release) char *directory = link_of(process, "cwd");
	SCOPED(mem_release) char *mounts = link_of(process, "ns/mnt");
	SCOPED(mem_release) char *our_mounts = link_of("self", "ns/mnt");
	size_t prefix = strcmp(root, "/") == 0 ? 0 : strlen(root);

	if (!*root || !*mounts)
		return;
	file_view_free(view);
	*view = (struct file_view){
	        .started = clock_read(CLOCK_REALTIME) - program_age(pid, exec_age),
	        .directory = text_starts_with(directory, root) ? mem_string(directory + prefix) : NULL,
	        .uid = (u32)proc_status_number(pid, "Uid", false),
	        .gid = (u32)proc_status_number(pid, "Gid", false),
	        .is_ours = !prefix && strcmp(mounts, our_mounts) == 0,
	};
}

void file_view_copy(struct file_view *to, const struct file_view *from)
{
	*to = *from;
	to->directory = from->directory ? mem_string(from->directory) : NULL;
}

void file_view_free(struct file_view *view)
{
	free(view->directory);
	*view = (struct file_view){0};
}

struct reading {
	struct source_file file;
	char path[PATH_MAX];
	u32 pid; /* 0 for our own root. */
	int result;
};

static void read_in_root(void *subject)
{
	struct reading *reading = subject;
	SCOPED(fd_release)
	int root = reading->pid ? proc_open_root(reading->pid) : open("/", O_PATH | O_CLOEXEC);

	reading->result = source_file_read(&reading->file, root, reading->path);
}

static void abandon(void *subject)
{
	source_file_free(&((struct reading *)subject)->file);
}

static bool may_read(const struct file_view *view, const struct statx *status)
{
	return !view->uid || status->stx_uid == view->uid ||
	       status->stx_mode & (status->stx_gid == view->gid ? S_IRGRP : S_IROTH);
}

bool file_view_read(const struct file_view *view, struct guard *guard, u32 pid, const char *path,
                    struct source_file *file)
{
	*file = (struct source_file){0};
	if (!view->started || (!pid && !view->is_ours) || (*path != '/' && !view->directory))
		return false;

	struct reading reading = {.pid = view->is_ours ? 0 : pid};

	if (snprintf(reading.path, PATH_MAX, "%s/%s", *path == '/' ? "" : view->directory, path) >= PATH_MAX)
		return false;
	/* One key for all processes: each wait for a file system that has hung would cost samples. */
	if (!guard_call(guard, UINT64_MAX, read_in_root, abandon, &reading, sizeof(reading)))
		return false;
	*file = reading.file;
	return !reading.result && may_read(view, &file->status);
}
