#include "doctor/trial.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "process/launch.h"
#include "sampler/sampler.h"

#define ENOUGH_SAMPLES 10
/* Only a failure takes this long. An emulated or overloaded host needs much of it. */
#define PATIENCE (30 * NS_PER_S)
#define PATIENCE_WITH_TARGET (2 * NS_PER_S)
#define PYTHON_FUNCTION "pyebpf_self_test"
#define PYTHON_PROGRAM                                                                                       \
	"import posix\n"                                                                                     \
	"def " PYTHON_FUNCTION "(parent):\n"                                                                 \
	"    while posix.getppid() == parent: sum(range(9999))\n" PYTHON_FUNCTION "(posix.getppid())"

struct run {
	struct trial *trial;
	struct sampler *sampler;
	struct launch *launch; /* Or NULL. */
	const char *function;  /* The one that a right stack has, or NULL. */
	u64 patience;
	u64 right;
};

static void take_sample(void *context, const struct sample *sample)
{
	struct run *run = context;
	const struct profile *profile = sampler_profile(run->sampler);
	u32 version = profile->processes.items[profile->threads.items[sample->thread].process].python;
	bool whole = sample->stack;
	bool has_python = false;
	bool has_function = !run->function;

	for (u32 stack = sample->stack; stack; stack = profile->stacks.items[stack].caller) {
		const struct profile_frame *frame = profile_leaf(profile, stack);

		whole &= !(frame->flags & FRAME_CUT);
		has_python |= frame->kind == FRAME_PYTHON;
		has_function =
		        has_function || strcmp(profile_string(profile, frame->name), run->function) == 0;
	}
	run->trial->samples++;
	run->trial->whole += whole;
	run->trial->with_python += has_python;
	run->right += whole && has_function;
	if (version)
		snprintf(run->trial->python, sizeof(run->trial->python), "%s",
		         profile_string(profile, version));
}

static int record(struct run *run, const struct sampler_options *options, struct error *error)
{
	*run->trial = (struct trial){0};

	int result = sampler_open(&run->sampler, options, take_sample, run, error);

	result = result ? result : sampler_start(run->sampler, error);
	result = result || !run->launch ? result : launch_release(run->launch, error);
	if (!result) {
		u64 now = sampler_profile(run->sampler)->info.started;
		u64 end = now + run->patience;

		while (now < end && run->right < ENOUGH_SAMPLES && !sampler_targets_ended(run->sampler))
			now = sampler_step(run->sampler, MIN(end, now + 100 * NS_PER_MS));
		sampler_stop(run->sampler);
	}
	sampler_close(run->sampler);
	return result;
}

static int judge(const struct run *run, const char *subject, struct error *error)
{
	if (run->right >= ENOUGH_SAMPLES)
		return 0;
	return FAIL(error, EIO,
	            "only %" PRIu64 " of %" PRIu64
	            " samples of %s had the right stack; please report this, with all of this output",
	            run->right, run->trial->samples, subject);
}

static void end_child(pid_t pid)
{
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
}

int trial_of_python(struct trial *trial, struct sampler_options options, struct error *error)
{
	char *command[] = {"python3", "-I", "-S", "-c", PYTHON_PROGRAM, NULL};
	struct launch launch = {.channel = -1};
	struct run run = {
	        .trial = trial, .launch = &launch, .function = PYTHON_FUNCTION, .patience = PATIENCE};
	int result = launch_prepare(&launch, command, error);

	options.selection.launched = (u32)launch.pid;
	result = result ? result : record(&run, &options, error);
	if (launch.pid > 0)
		end_child(launch.pid);
	fd_release(&launch.channel);
	return result ? result : judge(&run, "python3", error);
}

static __attribute__((noreturn)) void compute_and_sleep(pid_t parent)
{
	while (getppid() == parent) {
		for (volatile int i = 0; i < 5000000; i++)
			continue;
		usleep(10000);
	}
	_exit(0);
}

int trial_of_native(struct trial *trial, struct sampler_options options, struct error *error)
{
	struct run run = {.trial = trial, .patience = PATIENCE};
	pid_t parent = getpid();
	pid_t child = fork();

	if (child < 0)
		return FAIL(error, errno, "cannot start a process to sample: %s; check 'ulimit -u'",
		            strerror(errno));
	if (!child)
		compute_and_sleep(parent);
	options.selection.all_processes = true;
	vec_push(&options.selection.pids, (u32)child);

	int result = record(&run, &options, error);

	vec_free(&options.selection.pids);
	end_child(child);
	return result ? result : judge(&run, "a native program", error);
}

int trial_of_process(struct trial *trial, struct sampler_options options, u32 pid, struct error *error)
{
	struct run run = {.trial = trial, .patience = PATIENCE_WITH_TARGET};

	vec_push(&options.selection.pids, pid);

	int result = record(&run, &options, error);

	vec_free(&options.selection.pids);
	if (result || trial->with_python)
		return result;
	return FAIL(error, ENODATA,
	            "none of %" PRIu64
	            " samples of process %u (Python %s) had a Python frame; if it is running "
	            "Python code, follow any warning above, or report this with all of this output",
	            trial->samples, pid, *trial->python ? trial->python : "of unknown version");
}
