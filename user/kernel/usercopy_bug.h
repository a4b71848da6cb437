/*
 * With CONFIG_HARDENED_USERCOPY, kernels from 5.19 take vmap_area_lock when BPF reads user memory. If
 * the sampling interrupt lands while that lock is held, the CPU deadlocks. Commit d319f344561d ("mm: Fix
 * copy_from_user_nofault()") cured it in 6.4, 6.3.10 and 6.1.36; 5.19, 6.0 and 6.2 never had the fix.
 *
 * The same commit refuses, on x86-64, to read user memory in an NMI that came between two address spaces.
 */
#pragma once

#include "base/error.h"

struct kernel_identity {
	const char *release;      /* uname -r */
	const char *version;      /* uname -v, where Debian states the real patch level. */
	const char *signature;    /* /proc/version_signature, where Ubuntu does; or NULL. */
	const char *config;       /* The kernel's configuration, or NULL if it is not known. */
	const char *command_line; /* Or NULL. */
};

bool usercopy_bug_affects(const struct kernel_identity *kernel);
/* Whether a walk in an NMI may read another process's memory on x86-64. Every kernel without the fix may. */
bool usercopy_bug_affects_nmis(const struct kernel_identity *kernel);
/* Likewise of the running kernel. */
bool usercopy_bug_affects_nmis_here(void);
/* Fails if the running kernel is affected. */
int usercopy_bug_check(struct error *error);
