#include "subject.h"

#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_PLANTED 65536
#define BLOCKS_AT_ONCE 1024

/* With fixed addresses and hashes, the same reads come in the same order in the next run. */
static pid_t start(char *const *command, int output)
{
	pid_t parent = getpid();
	pid_t child = fork();

	if (child)
		return child;
	personality(ADDR_NO_RANDOMIZE);
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent && dup2(output, STDOUT_FILENO) >= 0)
		execve(command[0], command, (char *[]){"PYTHONHASHSEED=0", NULL});
	_exit(127);
}

static void copy_range(struct subject *subject, struct remote *memory, u64 start, u64 end)
{
	u8 block[REMOTE_BLOCK];

	for (u64 address = start; address < end; address += REMOTE_BLOCK) {
		if (address / REMOTE_BLOCK % BLOCKS_AT_ONCE == 0)
			remote_renew(memory);
		if (remote_read(memory, address, block, sizeof(block)))
			*(u8 **)hashmap_put(&subject->blocks, &address) = mem_copy(block, sizeof(block));
	}
}

static void copy_memory(struct subject *subject, struct remote *memory)
{
	SCOPED(mem_release) char *path = mem_format("/proc/%u/maps", memory->pid);
	SCOPED(mem_release) char *line = NULL;
	FILE *maps = fopen(path, "re");

	if (!maps)
		err(1, "%s", path);
	for (size_t size = 0; getline(&line, &size, maps) > 0;) {
		char *rest;
		u64 start = strtoull(line, &rest, 16);
		u64 end = strtoull(rest + 1, &rest, 16);

		if (rest[1] == 'r')
			copy_range(subject, memory, start, end);
	}
	fclose(maps);
}

void subject_take(struct subject *subject, struct modules *modules, char *const *command)
{
	SCOPED(fd_release) int output = memfd_create("planted", MFD_CLOEXEC);
	pid_t child = start(command, output);
	int status = 0;

	if (child < 0 || waitpid(child, &status, WUNTRACED) != child || !WIFSTOPPED(status))
		errx(1, "%s did not get to where it stops itself", command[0]);

	struct target *target = target_new((u32)child, 1, 0);
	SCOPED(remote_close) struct remote memory = target_memory(target);

	*subject = (struct subject){target, HASHMAP(u64, u8 *), mem_alloc(MAX_PLANTED + 1, 1)};
	if (pread(output, subject->planted, MAX_PLANTED, 0) <= 0 || target_scan(target, modules, 0, 1) ||
	    !target_review(target) || target->runtimes.len != 1)
		errx(1, "found no interpreter in %s, or it printed nothing", command[0]);
	runtime_check(target->runtimes.items, &memory, true);
	copy_memory(subject, &memory);
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	target->pid = 0;
}
