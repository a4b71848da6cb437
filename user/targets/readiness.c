#include "targets/readiness.h"

#include "targets/target.h"

static const char no_access[] = "no permission to read it; use sudo";

static bool has_foreign_python(const struct target *target)
{
	vec_for(mapping, &target->space.live)
		if (mapping->module && !mapping->module->is_elf && strstr(mapping->module->path, "python"))
			return true;
	return false;
}

static const char *problem_of(const struct runtime *runtime, struct remote *memory)
{
	if (runtime_problem(runtime))
		return runtime_problem(runtime);
	if (!remote_word(memory, runtime->walk.interpreters) && !memory->pid)
		return no_access;
	return runtime->check == RUNTIME_MATCHES ? NULL : "its interpreter has not started yet";
}

bool readiness_check(struct modules *modules, u32 pid, struct readiness *result)
{
	struct proc_status status;

	if (!proc_status(pid, &status) || status.is_kernel_thread)
		return false;

	struct target *target = target_new(pid, 0, 0);
	SCOPED(remote_close) struct remote memory = target_memory(target);
	int scanned = target_scan(target, modules, 0, 0);

	target_review(target);
	vec_for(runtime, &target->runtimes)
		runtime_check(runtime, &memory, false);

	const struct runtime *runtime = target_main_runtime(target);

	*result = (struct readiness){0};
	memcpy(result->comm, status.comm, sizeof(result->comm));
	/* Where the contents are out of reach, the name is all that there is to go by. */
	if (runtime)
		result->problem = problem_of(runtime, &memory);
	else if (target->other_python)
		result->problem = "it is not CPython, so it gets native stacks only";
	else if (scanned == -EACCES && strstr(status.comm, "python"))
		result->problem = no_access;
	else if (has_foreign_python(target) && strstr(status.comm, "python"))
		result->problem = "its files cannot be opened, or are for another architecture; use sudo";
	result->python = runtime ? runtime->interpreter : NULL;
	target_free(target);
	return result->python || result->problem;
}
