#include "kernel/preflight.h"

#include <linux/capability.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/files.h"
#include "base/vec.h"

#define INITIAL_USER_NAMESPACE 0xeffffffd

bool preflight_has_capability(int capability)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct sets[2] = {0};

	return syscall(SYS_capget, &header, sets) == 0 &&
	       sets[capability / 32].effective >> capability % 32 & 1;
}

int preflight_privileges(struct error *error)
{
	bool has_bpf = preflight_has_capability(CAP_BPF);
	bool has_perfmon = preflight_has_capability(CAP_PERFMON);
	struct stat status;

	if (!preflight_has_capability(CAP_SYS_ADMIN) && !(has_bpf && has_perfmon))
		return FAIL(
		        error, EPERM,
		        "sampling needs privileges, and this process lacks %s; run it as root with sudo%s",
		        has_bpf       ? "CAP_PERFMON"
		        : has_perfmon ? "CAP_BPF"
		                      : "CAP_BPF and CAP_PERFMON",
		        geteuid() ? "" : ", or give its container those capabilities");
	if (stat("/proc/self/ns/user", &status) == 0 && status.st_ino != INITIAL_USER_NAMESPACE)
		return FAIL(error, EPERM,
		            "root inside a user namespace has no privileges for BPF; run pyebpf on the host "
		            "with sudo");
	return 0;
}

int preflight_btf(struct error *error)
{
	struct utsname host;

	if (access("/sys/kernel/btf/vmlinux", R_OK) == 0)
		return 0;
	uname(&host);
	if (access("/sys/kernel", F_OK) != 0)
		return FAIL(error, ENOENT,
		            "/sys is not mounted, so the kernel's BTF is out of reach; run 'mount -t sysfs "
		            "sysfs /sys'");
	return FAIL(error, ENOENT,
	            "Linux %s has no BTF in /sys/kernel/btf/vmlinux; use a kernel from 5.10 on with "
	            "CONFIG_DEBUG_INFO_BTF=y",
	            host.release);
}

int preflight_lockdown(struct error *error)
{
	SCOPED(mem_release) char *modes = file_read("/sys/kernel/security/lockdown", 128, NULL);

	if (!modes || !strstr(modes, "[confidentiality]"))
		return 0;
	return FAIL(error, EPERM,
	            "the kernel is in lockdown mode 'confidentiality', which forbids BPF to read its memory; "
	            "boot with lockdown=integrity");
}

static void raise_limit(int resource, rlim_t wanted)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) != 0 ||
	    (limit.rlim_max < wanted && setrlimit(resource, &(struct rlimit){wanted, wanted}) == 0))
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(resource, &limit);
}

void preflight_raise_limits(void)
{
	raise_limit(RLIMIT_NOFILE, 65536);
	raise_limit(RLIMIT_MEMLOCK, RLIM_INFINITY);
}

bool preflight_explain_denial(const char *action, int code, struct error *error)
{
	SCOPED(mem_release) char *paranoia = file_read("/proc/sys/kernel/perf_event_paranoid", 16, NULL);
	struct rlimit files = {0};
	struct rlimit locked = {0};

	getrlimit(RLIMIT_NOFILE, &files);
	getrlimit(RLIMIT_MEMLOCK, &locked);
	if (code == EMFILE)
		error_describe(
		        error,
		        "cannot %s: the limit of %lu open files is too low; raise it with 'ulimit -n 4096'",
		        action, (unsigned long)files.rlim_cur);
	else if (code == EACCES && paranoia && strtol(paranoia, NULL, 10) > 2 &&
	         !preflight_has_capability(CAP_SYS_ADMIN))
		error_describe(error,
		               "cannot %s: kernel.perf_event_paranoid is above 2, where this kernel asks for "
		               "CAP_SYS_ADMIN; "
		               "grant that, or set the sysctl to 2",
		               action);
	else if (code == EPERM && locked.rlim_cur != RLIM_INFINITY)
		error_describe(error,
		               "cannot %s: permission denied; the limit on locked memory is %lu KiB, so "
		               "raise it with "
		               "'ulimit -l unlimited' or grant CAP_SYS_RESOURCE; failing that, look for a "
		               "seccomp or LSM policy",
		               action, (unsigned long)locked.rlim_cur / 1024);
	else if (code == EPERM || code == EACCES || code == ENOSYS)
		error_describe(error,
		               "cannot %s: %s; a seccomp filter, a security module or kernel lockdown "
		               "forbids it, so allow "
		               "bpf() and perf_event_open()",
		               action, strerror(code));
	else
		return false;
	return true;
}
