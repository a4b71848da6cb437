/*
 * A process chooses the paths of its source files and of its perf map, and we read them as root. So that it
 * gains nothing by naming a file that it may not read, one of our threads takes its credentials meanwhile,
 * and the kernel decides. A policy of SELinux, AppArmor or Landlock is not among those credentials.
 */
#pragma once

#include <sys/types.h>

#include "base/types.h"
#include "bpf/contract.h"

/* Any further ones are done without. */
#define RIGHTS_MAX_GROUPS 128

struct rights {
	struct file_identity identity;
	u32 group_count; /* Those that are known. */
	gid_t groups[RIGHTS_MAX_GROUPS];
};

/* As they are now. Returns false if the process has gone. */
bool rights_of_process(u32 pid, struct rights *rights);
/*
 * Calls the function with those rights, which no other thread notices. Returns false, without calling it, if
 * they cannot be taken for lack of CAP_SETUID or CAP_SETGID.
 */
bool rights_call(const struct rights *rights, void (*run)(void *subject), void *subject);
