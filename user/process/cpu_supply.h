/* What a process's CPUs have to give: the quota of its cgroup, and how busy they are. */
#pragma once

#include "base/vec.h"

/* The tightest of those that its cgroup and that one's ancestors have. Zeroed, it is none. */
struct cpu_quota {
	char *statistics; /* The path of its cpu.stat. */
	u64 millicores;
};

struct throttling {
	u64 periods;
	u64 throttled;
};

void cpu_quota_find(struct cpu_quota *quota, u32 pid);
void cpu_quota_free(struct cpu_quota *quota);
/* Since the cgroup was made. Zeroes if it cannot be read. */
struct throttling cpu_quota_read(const struct cpu_quota *quota);

/* Milliseconds since the host started. Time that a hypervisor takes counts as busy. */
struct cpu_times {
	u64 busy;
	u64 idle;
};

typedef VEC(struct cpu_times) cpu_times_vec;

/* By CPU. */
void cpu_times_read(cpu_times_vec *cpus);
/* Over the CPUs that the process may run on. */
struct cpu_times cpu_times_of(const cpu_times_vec *cpus, u32 pid);
