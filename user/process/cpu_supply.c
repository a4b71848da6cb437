#include "process/cpu_supply.h"

#include <mntent.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "process/procfs.h"

/* The columns of /proc/stat. */
enum {
	COLUMN_IDLE = 3,
	COLUMN_IO_WAIT,
	COLUMN_COUNT = 8,
};

static char *read_in(const char *directory, const char *name)
{
	SCOPED(mem_release) char *path = mem_format("%s/%s", directory, name);

	return file_read(path, 4096, NULL);
}

/* 0 if it has none. Version 2 has "QUOTA PERIOD" or "max PERIOD", and version 1 a file for each. */
static u64 quota_in(const char *directory)
{
	SCOPED(mem_release) char *both = read_in(directory, "cpu.max");
	SCOPED(mem_release) char *quota = both ? NULL : read_in(directory, "cpu.cfs_quota_us");
	SCOPED(mem_release) char *period = quota ? read_in(directory, "cpu.cfs_period_us") : NULL;
	char *rest = NULL;
	s64 allowed = both || period ? strtoll(both ? both : quota, &rest, 10) : 0;
	s64 each = allowed > 0 ? strtoll(both ? rest : period, NULL, 10) : 0;

	return each > 0 ? (u64)(allowed * 1000 / each) : 0;
}

/* Its path in the hierarchy that has the CPU controller, or NULL. */
static char *cpu_cgroup_of(u32 pid, bool *is_unified)
{
	SCOPED(mem_release) char *name = mem_format("/proc/%u/cgroup", pid);
	SCOPED(mem_release) char *listing = file_read(name, 65536, NULL);
	const char *unified = NULL;

	*is_unified = false;
	for (char *rest = listing, *line; (line = strsep(&rest, "\n"));) {
		strsep(&line, ":");

		char *controllers = strsep(&line, ":");

		unified = line && !*controllers ? line : unified;
		for (const char *one; line && (one = strsep(&controllers, ","));)
			if (strcmp(one, "cpu") == 0)
				return mem_string(line);
	}
	*is_unified = true;
	return unified ? mem_string(unified) : NULL;
}

static char *cpu_mount(bool is_unified)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	char *found = NULL;

	for (const struct mntent *mount; !found && mounts && (mount = getmntent(mounts));)
		if (is_unified ? strcmp(mount->mnt_type, "cgroup2") == 0
		               : strcmp(mount->mnt_type, "cgroup") == 0 && hasmntopt(mount, "cpu"))
			found = mem_string(mount->mnt_dir);
	if (mounts)
		endmntent(mounts);
	return found;
}

void cpu_quota_find(struct cpu_quota *quota, u32 pid)
{
	bool is_unified;
	SCOPED(mem_release) char *path = cpu_cgroup_of(pid, &is_unified);
	SCOPED(mem_release) char *mount = path ? cpu_mount(is_unified) : NULL;

	cpu_quota_free(quota);
	/* That one lies outside our cgroup namespace, and so outside the mount. */
	if (!mount || text_starts_with(path, "/.."))
		return;
	for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
		*end = '\0';

		SCOPED(mem_release) char *directory = mem_format("%s%s", mount, path);
		u64 millicores = quota_in(directory);

		if (!millicores || (quota->millicores && millicores >= quota->millicores))
			continue;
		free(quota->statistics);
		*quota = (struct cpu_quota){mem_format("%s/cpu.stat", directory), millicores};
	}
}

void cpu_quota_free(struct cpu_quota *quota)
{
	free(quota->statistics);
	*quota = (struct cpu_quota){0};
}

struct throttling cpu_quota_read(const struct cpu_quota *quota)
{
	SCOPED(mem_release) char *text = quota->statistics ? file_read(quota->statistics, 4096, NULL) : NULL;

	return (struct throttling){proc_number_after(text, "nr_periods"),
	                           proc_number_after(text, "nr_throttled")};
}

void cpu_times_read(cpu_times_vec *cpus)
{
	SCOPED(mem_release) char *text = file_read("/proc/stat", 1 << 20, NULL);
	u64 hz = (u64)sysconf(_SC_CLK_TCK);

	for (char *at = text; at && (at = strstr(at, "\ncpu"));) {
		size_t cpu = strtoul(at + strlen("\ncpu"), &at, 10);
		struct cpu_times times = {0};

		for (int column = 0; column < COLUMN_COUNT; column++)
			*(column == COLUMN_IDLE || column == COLUMN_IO_WAIT ? &times.idle : &times.busy) +=
			        strtoull(at, &at, 10) * 1000 / hz;
		vec_cover(cpus, cpu);
		cpus->items[cpu] = times;
	}
}

struct cpu_times cpu_times_of(const cpu_times_vec *cpus, u32 pid)
{
	struct cpu_times sum = {0};
	cpu_set_t allowed;

	if (sched_getaffinity((pid_t)pid, sizeof(allowed), &allowed) != 0)
		return sum;
	for (size_t cpu = 0; cpu < MIN(cpus->len, CPU_SETSIZE); cpu++) {
		sum.busy += CPU_ISSET(cpu, &allowed) ? cpus->items[cpu].busy : 0;
		sum.idle += CPU_ISSET(cpu, &allowed) ? cpus->items[cpu].idle : 0;
	}
	return sum;
}
