#include "process/procfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"

#define INITIAL_PID_NAMESPACE 0xeffffffc
#define PF_EXITING 0x4
#define PF_KTHREAD 0x200000
#define MAX_ARGUMENT_BYTES 4096

struct proc_path {
	char text[96];
};

static struct proc_path path_of(u32 pid, const char *name)
{
	struct proc_path path;

	snprintf(path.text, sizeof(path.text), "/proc/%u/%s", pid, name);
	return path;
}

int proc_check(struct error *error)
{
	char link[32] = "";

	if (readlink("/proc/self", link, sizeof(link) - 1) > 0 && strtol(link, NULL, 10) == getpid())
		return 0;
	return FAIL(error, ENOENT,
	            "/proc is missing or belongs to another PID namespace; mount one with 'mount -t proc "
	            "proc /proc', "
	            "or add --mount-proc to unshare");
}

u32 proc_pid_namespace(void)
{
	struct stat status;

	return stat("/proc/self/ns/pid", &status) != 0 || status.st_ino == INITIAL_PID_NAMESPACE
	               ? 0
	               : (u32)status.st_ino;
}

void proc_list(const char *path, id_vec *ids)
{
	DIR *directory = opendir(path);
	u64 id;

	for (const struct dirent *entry; directory && (entry = readdir(directory));)
		if (text_to_uint(entry->d_name, 1, INT32_MAX, &id))
			vec_push(ids, (u32)id);
	if (directory)
		closedir(directory);
}

bool proc_status(u32 pid, struct proc_status *status)
{
	SCOPED(mem_release) char *text = file_read(path_of(pid, "stat").text, 1024, NULL);
	/* The name may hold anything, parentheses included. */
	const char *name = text ? strchr(text, '(') : NULL;
	char *rest = text ? strrchr(text, ')') : NULL;
	u64 fields[17];

	if (!name || !rest || strlen(rest) < 4)
		return false;
	*status = (struct proc_status){0};
	snprintf(status->comm, sizeof(status->comm), "%.*s", (int)(rest - name - 1), name + 1);
	status->state = rest[2];
	rest += 3;
	for (size_t i = 0; i < COUNT(fields); i++)
		fields[i] = strtoull(rest, &rest, 10);
	status->parent = (u32)fields[0];
	status->is_kernel_thread = fields[5] & PF_KTHREAD;
	status->is_exiting = fields[5] & PF_EXITING;
	status->threads = (u32)fields[16];
	return true;
}

char proc_thread_state(u32 pid, u32 tid)
{
	SCOPED(mem_release) char *path = mem_format("/proc/%u/task/%u/stat", pid, tid);
	SCOPED(mem_release) char *text = file_read(path, 256, NULL);
	const char *rest = text ? strrchr(text, ')') : NULL;

	return (char)(rest && rest[1] ? rest[2] : 0);
}

bool proc_has_ended(u32 pid)
{
	struct proc_status status;

	/* Asking for a priority is the cheapest way to hear that a process is gone. */
	errno = 0;
	if (getpriority(PRIO_PROCESS, pid) == -1 && errno == ESRCH)
		return true;
	return !proc_status(pid, &status) || (status.is_exiting && status.threads <= 1);
}

s64 proc_status_number(u32 pid, const char *key, bool first)
{
	SCOPED(mem_release) char *text = file_read(path_of(pid, "status").text, 1 << 20, NULL);
	SCOPED(mem_release) char *start = mem_format("\n%s:", key);
	char *at = text ? strstr(text, start) : NULL;
	s64 number = -1;

	for (at = at ? at + strlen(start) : NULL; at && *at == '\t' && (number < 0 || !first);)
		number = strtoll(at + 1, &at, 10);
	return number;
}

u32 proc_live_thread(u32 pid)
{
	id_vec threads = {0};
	char target;

	if (readlink(path_of(pid, "root").text, &target, 1) == 1 || errno != ENOENT)
		return pid;
	proc_list(path_of(pid, "task").text, &threads);
	vec_for(tid, &threads) {
		if (readlink(path_of(*tid, "root").text, &target, 1) == 1) {
			pid = *tid;
			break;
		}
	}
	vec_free(&threads);
	return pid;
}

static bool parse_region(char *line, struct code_region *region)
{
	char *at = line;

	region->start = strtoull(at, &at, 16);
	region->end = strtoull(at + 1, &at, 16);
	if (strnlen(at, 6) < 6 || at[3] != 'x')
		return false;
	region->offset = strtoull(at + 6, &at, 16);

	unsigned major = (unsigned)strtoul(at, &at, 16);

	region->device = makedev(major, (unsigned)strtoul(at + 1, &at, 16));
	region->inode = strtoull(at, &at, 10);
	at += strspn(at, " ");
	at[strcspn(at, "\n")] = '\0';
	region->path = at;
	return true;
}

int proc_code_regions(u32 pid, void (*visit)(void *context, const struct code_region *region), void *context)
{
	FILE *file = fopen(path_of(proc_live_thread(pid), "maps").text, "re");
	SCOPED(mem_release) char *line = NULL;
	struct code_region region;
	size_t room = 0;

	if (!file)
		return -errno;
	while (getline(&line, &room, file) > 0)
		if (parse_region(line, &region))
			visit(context, &region);
	fclose(file);
	return 0;
}

int proc_open_root(u32 pid)
{
	return open(path_of(proc_live_thread(pid), "root").text, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

int proc_open_file(u32 tid, const char *name)
{
	return open(path_of(tid, name).text, O_RDONLY | O_CLOEXEC);
}

/* Takes over the descriptor. A device of 0 is not compared: overlayfs and btrfs report two for one file. */
static int if_same_file(int fd, u64 device, u64 inode)
{
	struct stat status;

	if (fd >= 0 &&
	    (fstat(fd, &status) != 0 || status.st_ino != inode || (device && status.st_dev != device)))
		fd_release(&fd);
	return fd;
}

static int open_map_file(u32 pid, const struct code_region *region)
{
	char name[64];

	snprintf(name, sizeof(name), "map_files/%" PRIx64 "-%" PRIx64, region->start, region->end);
	return file_open_regular(path_of(pid, name).text);
}

struct search {
	const struct code_region *wanted;
	u32 pid;
	int fd;
};

static void open_if_wanted(void *context, const struct code_region *region)
{
	struct search *search = context;

	if (search->fd < 0 && region->inode == search->wanted->inode &&
	    region->device == search->wanted->device)
		search->fd = open_map_file(search->pid, region);
}

int proc_open_mapped(u32 pid, const struct code_region *region)
{
	int fd = if_same_file(open_map_file(pid, region), 0, region->inode);

	if (fd >= 0)
		return fd;

	/* Without the right to use map_files, or after the loader has split the range, the path may serve. */
	SCOPED(fd_release) int root = proc_open_root(pid);

	fd = if_same_file(file_open_in_root(root, region->path), 0, region->inode);
	if (fd < 0 && region->path[0] == '/')
		fd = if_same_file(file_open_regular(region->path), region->device, region->inode);
	if (fd >= 0 || root < 0)
		return fd;

	struct search search = {.wanted = region, .pid = proc_live_thread(pid), .fd = -1};

	proc_code_regions(pid, open_if_wanted, &search);
	return search.fd;
}

char *proc_arguments(u32 pid, size_t *size)
{
	char *text = file_read(path_of(proc_live_thread(pid), "cmdline").text, MAX_ARGUMENT_BYTES, size);

	if (text && *size)
		return text;
	free(text);
	return NULL;
}

u64 proc_count_descriptors(u32 pid, u64 most)
{
	struct stat status;
	id_vec descriptors = {0};

	if (stat(path_of(pid, "fd").text, &status) != 0)
		return 0;
	if (status.st_size || (u64)proc_status_number(pid, "FDSize", true) > most)
		return (u64)status.st_size;
	proc_list(path_of(pid, "fd").text, &descriptors);

	/* The list has no 0. */
	u64 count = descriptors.len + (lstat(path_of(pid, "fd/0").text, &status) == 0);

	vec_free(&descriptors);
	return count;
}

u64 proc_number_after(const char *text, const char *key)
{
	const char *line = text ? strstr(text, key) : NULL;

	return line ? strtoull(line + strlen(key), NULL, 10) : 0;
}

u64 proc_bytes_after(const char *text, const char *key)
{
	return proc_number_after(text, key) << 10;
}
