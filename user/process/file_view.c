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
	ssize_t size = readlink(path, target, sizeof(target));

	return mem_copy(target, size > 0 ? (size_t)size : 0);
}

void file_view_note(struct file_view *view, u32 pid, u64 exec_age)
{
	SCOPED(mem_release) char *process = mem_format("%u", proc_live_thread(pid));
	SCOPED(mem_release) char *root = link_of(process, "root");
	SCOPED(mem_release) char *directory = link_of(process, "cwd");
	SCOPED(mem_release) char *mounts = link_of(process, "ns/mnt");
	SCOPED(mem_release) char *our_mounts = link_of("self", "ns/mnt");
	size_t prefix = strcmp(root, "/") == 0 ? 0 : strlen(root);
	struct rights rights;

	if (!*root || !*mounts || !rights_of_process(pid, &rights))
		return;
	file_view_free(view);
	*view = (struct file_view){
	        .started = clock_read(CLOCK_REALTIME) - program_age(pid, exec_age),
	        .directory = text_starts_with(directory, root) ? mem_string(directory + prefix) : NULL,
	        .rights = rights,
	        .is_ours = !prefix && strcmp(mounts, our_mounts) == 0,
	};
}

static bool is_same(const struct file_identity *a, const struct file_identity *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

void file_view_follow(struct file_view *view, u32 pid, struct file_identity seen)
{
	if (!seen.is_known || is_same(&seen, &view->rights.identity))
		return;
	/* Only a living process can tell its groups. */
	if (!pid || !rights_of_process(pid, &view->rights) || !is_same(&seen, &view->rights.identity))
		view->rights = (struct rights){.identity = seen};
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
	struct source_file *file;
	const char *path;
	int root;
	int result;
};

static void read_in_root(void *subject)
{
	struct reading *reading = subject;

	source_file_free(reading->file);
	reading->result = source_file_read(reading->file, reading->root, reading->path);
}

static enum view_result read_as(const struct rights *rights, struct reading *reading)
{
	if (!rights_call(rights, read_in_root, reading))
		return VIEW_LACKS_RIGHTS;
	return reading->result ? VIEW_UNREADABLE : VIEW_READ;
}

enum view_result file_view_read(const struct file_view *view, u32 pid, const char *path,
                                struct source_file *file)
{
	*file = (struct source_file){0};
	if (!view->started || (*path != '/' && !view->directory))
		return VIEW_UNREADABLE;

	SCOPED(mem_release) char *full = mem_format("%s/%s", *path == '/' ? "" : view->directory, path);
	SCOPED(fd_release) int root = pid ? proc_open_root(pid) : -1;
	struct rights present = view->rights;

	if (root >= 0)
		rights_of_process(pid, &present);
	else if (view->is_ours)
		root = open("/", O_PATH | O_CLOEXEC);

	struct reading reading = {file, full, root, 0};
	enum view_result result = root < 0 ? VIEW_UNREADABLE : read_as(&view->rights, &reading);
	bool has_changed = memcmp(&present, &view->rights, sizeof(present)) != 0;

	return result == VIEW_READ && has_changed ? read_as(&present, &reading) : result;
}
