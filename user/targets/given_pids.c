#include "targets/given_pids.h"

#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "kernel/preflight.h"

static int open_one(struct given_pids *given, u32 pid, struct error *error)
{
	struct proc_status status;

	if (!proc_status(pid, &status))
		return FAIL(error, ESRCH,
		            "there is no process with PID %u; 'pyebpf ps' lists the Python processes in view",
		            pid);
	if (status.is_kernel_thread)
		return FAIL(error, EINVAL,
		            "process %u (%s) is a kernel thread, not Python; 'pyebpf ps' lists the Python "
		            "processes",
		            pid, status.comm);
	if (proc_has_ended(pid))
		return FAIL(
		        error, ESRCH,
		        "process %u (%s) has already exited; 'pyebpf ps' lists the Python processes in view",
		        pid, status.comm);

	int fd = (int)syscall(SYS_pidfd_open, pid, 0);

	if (fd < 0)
		return FAIL(error, errno,
		            "cannot watch process %u: %s; check that it still runs, and 'ulimit -n'", pid,
		            strerror(errno));
	vec_push(&given->fds, fd);
	return 0;
}

int given_pids_open(struct given_pids *given, const struct selection *selection, struct error *error)
{
	int result = selection->launched ? open_one(given, selection->launched, error) : 0;

	for (size_t i = 0; i < selection->pids.len && !result; i++)
		result = open_one(given, selection->pids.items[i], error);
	return result;
}

void given_pids_close(struct given_pids *given)
{
	vec_for(fd, &given->fds)
		fd_release(fd);
	vec_free(&given->fds);
}

bool given_pids_have_ended(const struct given_pids *given)
{
	vec_for(fd, &given->fds)
		if (poll(&(struct pollfd){.fd = *fd, .events = POLLIN}, 1, 0) != 1)
			return false;
	return given->fds.len;
}

static int check_access(u32 pid, struct error *error)
{
	SCOPED(fd_release) int memory = proc_open_file(proc_live_thread(pid), "mem");

	if (memory >= 0 || (errno != EACCES && errno != EPERM))
		return 0;
	return FAIL(error, errno,
	            "cannot read the memory of process %u: permission denied; run as root with sudo, or add "
	            "CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH",
	            pid);
}

int given_pids_check_python(struct tracker *tracker, struct error *error)
{
	const struct selection *selection = tracker->options.selection;
	const struct target *too_old = NULL;
	struct proc_status status = {.comm = "gone"};
	u32 first = selection->pids.items[0];

	vec_for(pid, &selection->pids)
		if (check_access(*pid, error))
			return -EACCES;
	tracker_for(target, tracker) {
		const struct runtime *runtime = target_main_runtime(target);

		if (target->stale || target->other_python || (runtime && !runtime->interpreter->too_old))
			return 0;
		too_old = runtime ? target : too_old;
	}
	if (selection->all_processes)
		return 0;
	if (too_old)
		return FAIL(error, ENOTSUP, "process %u (%s): %s, or add --all-processes for native stacks",
		            too_old->pid, too_old->comm, runtime_problem(target_main_runtime(too_old)));
	if (!proc_status(first, &status) && errno == EMFILE)
		tracker->modules->open_error = EMFILE;
	if (preflight_explain_denial("read the target's files",
	                             tracker->modules->open_error == EMFILE ? EMFILE : 0, error))
		return -EMFILE;
	if (tracker->modules->open_error)
		return FAIL(error, tracker->modules->open_error,
		            "cannot tell whether process %u (%s) is Python, as its files cannot be opened: "
		            "%s; run as root, and check its mounts",
		            first, status.comm, strerror(tracker->modules->open_error));
	return FAIL(error, EINVAL,
	            "process %u (%s) is not Python%s; find the right one with 'pyebpf ps', or add "
	            "--all-processes for native stacks",
	            first, status.comm,
	            selection->no_children ? "" : ", and neither is any of its descendants");
}
