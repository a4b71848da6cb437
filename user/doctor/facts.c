#include "doctor/facts.h"

#include <bpf/libbpf.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "kernel/preflight.h"
#include "process/procfs.h"

#ifdef PYEBPF_STATIC
#define LINKAGE "static"
#else
#define LINKAGE "dynamic"
#endif

/* Prints what follows `key` in the file, up to the end of that line or of its quotes. */
static void print_from_file(const char *label, const char *path, const char *key)
{
	SCOPED(mem_release) char *text = file_read(path, 4096, NULL);
	const char *found = text ? strstr(text, key) : NULL;
	const char *value = found ? found + strlen(key) : "unknown";
	SCOPED(mem_release) char *shown = text_printable(value, strcspn(value, "\"\n"));

	printf("%-14s %s\n", label, shown);
}

static void print_capabilities(void)
{
	static const struct {
		int number;
		const char *name;
	} relevant[] = {
	        {CAP_BPF, "bpf"},
	        {CAP_PERFMON, "perfmon"},
	        {CAP_SYS_PTRACE, "sys_ptrace"},
	        {CAP_DAC_READ_SEARCH, "dac_read_search"},
	        {CAP_SETUID, "setuid"},
	        {CAP_SETGID, "setgid"},
	        {CAP_CHECKPOINT_RESTORE, "checkpoint_restore"},
	        {CAP_SYSLOG, "syslog"},
	        {CAP_SYS_RESOURCE, "sys_resource"},
	        {CAP_SYS_NICE, "sys_nice"},
	        {CAP_SYS_ADMIN, "sys_admin"},
	};

	printf("%-14s uid %u,", "privileges", geteuid());
	for (size_t i = 0; i < COUNT(relevant); i++)
		printf(" %c%s", preflight_has_capability(relevant[i].number) ? '+' : '-', relevant[i].name);
	putchar('\n');
}

static void print_limit(const char *label, int resource)
{
	struct rlimit limit = {0};

	getrlimit(resource, &limit);
	if (limit.rlim_max == RLIM_INFINITY)
		printf("%-14s unlimited\n", label);
	else
		printf("%-14s %lu\n", label, (unsigned long)limit.rlim_max);
}

void facts_print(void)
{
	struct utsname host;

	uname(&host);
	printf("%-14s " PYEBPF_VERSION ", " LINKAGE ", libbpf %s\n", "pyebpf", libbpf_version_string());
	printf("%-14s %s %s\n", "kernel", host.release, host.version);
	printf("%-14s %s, %ld CPUs, pages of %ld KiB\n", "machine", host.machine,
	       sysconf(_SC_NPROCESSORS_ONLN), sysconf(_SC_PAGESIZE) / 1024);
	print_from_file("system", "/etc/os-release", "PRETTY_NAME=\"");
	printf("%-14s %s\n", "PID namespace", proc_pid_namespace() ? "nested" : "the host's");
	print_capabilities();
	print_from_file("seccomp", "/proc/self/status", "Seccomp:\t");
	print_from_file("lockdown", "/sys/kernel/security/lockdown", "");
	print_from_file("perf paranoia", "/proc/sys/kernel/perf_event_paranoid", "");
	print_from_file("kptr_restrict", "/proc/sys/kernel/kptr_restrict", "");
	print_from_file("BPF JIT", "/proc/sys/net/core/bpf_jit_enable", "");
	print_limit("open files", RLIMIT_NOFILE);
	print_limit("locked bytes", RLIMIT_MEMLOCK);
}
