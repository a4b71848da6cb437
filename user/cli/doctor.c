#include <inttypes.h>
#include <linux/capability.h>

#include "base/files.h"
#include "cli/command.h"
#include "cli/sudo_hint.h"
#include "doctor/facts.h"
#include "doctor/trial.h"
#include "kernel/preflight.h"
#include "kernel/usercopy_bug.h"
#include "process/procfs.h"

#define TRIAL_HZ 99
#define KEY_IGNORE_KERNEL_BUG 0x400

struct doctor {
	struct sampler_options options;
	u32 pid;
	u32 failures;
};

static error_t parse(int key, char *value, struct argp_state *state)
{
	struct doctor *doctor = state->input;

	switch (key) {
	case 'p':
		doctor->pid = (u32)option_uint(state, "-p", value, 1, INT32_MAX);
		return 0;
	case KEY_IGNORE_KERNEL_BUG:
		doctor->options.ignore_kernel_bug = true;
		return 0;
	case ARGP_KEY_ARG:
		usage_error(state, "'%s' is not an option; name a process with -p PID", value);
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
        .options =
                (const struct argp_option[]){
                        {"pid", 'p', "PID", 0, "Also try to sample this process", 0},
                        {"ignore-kernel-bug", KEY_IGNORE_KERNEL_BUG, NULL, 0,
                         "Run the self-tests on a kernel whose version suggests that it can deadlock", 0},
                        {0},
                },
        .parser = parse,
        .doc = "Check that sampling works here, and say what to do if not. Attach the output to a bug "
               "report.\v"
               "Examples:\n"
               "  sudo pyebpf doctor\n"
               "  sudo pyebpf doctor -p 1234",
};

static void say(const char *verdict, const char *subject, const char *detail)
{
	printf("%-4s  %s%s%s\n", verdict, subject, *detail ? ": " : "", detail);
}

static void check(struct doctor *doctor, const char *subject, int (*passes)(struct error *error))
{
	struct error error;
	bool failed = passes(&error);

	doctor->failures += failed;
	say(failed ? "FAIL" : "ok", subject, failed ? error.text : "");
}

static void check_host(struct doctor *doctor)
{
	SCOPED(mem_release) char *first_symbol = file_read("/proc/kallsyms", 1 << 16, NULL);

	check(doctor, "/proc", proc_check);
	check(doctor, "privileges", preflight_privileges);
	check(doctor, "BTF", preflight_btf);
	check(doctor, "lockdown", preflight_lockdown);
	if (!doctor->options.ignore_kernel_bug)
		check(doctor, "kernel bugs", usercopy_bug_check);
	if (!preflight_has_capability(CAP_SYS_PTRACE) || !preflight_has_capability(CAP_DAC_READ_SEARCH))
		say("note", "other users' processes",
		    "they cannot be read; add CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH");
	/* Hidden addresses read as zero. So do a few per-CPU variables, which come first. */
	if (!first_symbol || !strstr(first_symbol, "\nff"))
		say("note", "kernel symbols",
		    "their addresses are hidden, so kernel frames have no names; add CAP_SYSLOG, and set "
		    "kernel.kptr_restrict below 2");
}

static void show_trial(struct doctor *doctor, const char *subject, int result, const struct trial *trial,
                       const struct error *error)
{
	SCOPED(mem_release)
	char *python = *trial->python
	                       ? mem_format(", %" PRIu64 " in Python %s", trial->with_python, trial->python)
	                       : mem_string("");
	SCOPED(mem_release)
	char *counts = mem_format("%" PRIu64 " samples, %" PRIu64 " complete%s", trial->samples, trial->whole,
	                          python);

	doctor->failures += result != 0;
	say(result ? "FAIL" : "ok", subject, result ? error->text : counts);
}

static void test_cpu_mode(struct doctor *doctor)
{
	struct trial trial = {0};
	struct error error;
	int result = trial_of_python(&trial, doctor->options, &error);

	if (result == -ENOENT) {
		say("note", "python3",
		    "it is not on PATH, so the self-tests are native; -p PID tries Python");
		result = trial_of_native(&trial, doctor->options, &error);
	}
	show_trial(doctor, "self-test in cpu mode", result, &trial, &error);
}

/* With every option of the walk on, so that the verifier has the most to do. */
static void test_wall_mode(struct doctor *doctor, verifier_log_vec *logs)
{
	struct sampler_options options = doctor->options;
	struct trial trial = {0};
	struct error error;

	options.mode = MODE_WALL;
	options.async = options.wakers = options.classes = options.requests.enabled = true;
	options.verifier_logs = logs;

	int result = trial_of_native(&trial, options, &error);

	/* Only a load that asks for no statistics keeps the whole log of a refusal. */
	options.verifier_logs = NULL;
	if (result && !trial.samples)
		result = trial_of_native(&trial, options, &error);
	show_trial(doctor, "self-test in wall mode", result, &trial, &error);
}

static void test_target(struct doctor *doctor)
{
	SCOPED(mem_release) char *subject = mem_format("process %u", doctor->pid);
	struct sampler_options options = doctor->options;
	struct trial trial = {0};
	struct error error;

	/* It may be idle. */
	options.mode = MODE_WALL;
	show_trial(doctor, subject, trial_of_process(&trial, options, doctor->pid, &error), &trial, &error);
}

int command_doctor(int argc, char **argv)
{
	struct doctor doctor = {.options.hz = TRIAL_HZ};
	verifier_log_vec logs = {0};

	argp_parse(&argp, argc, argv, 0, NULL, &doctor);
	/* Keeps our lines in order with the sampler's warnings, and out of the children's buffers. */
	setvbuf(stdout, NULL, _IOLBF, 0);
	facts_print();
	putchar('\n');
	check_host(&doctor);
	if (doctor.failures) {
		SCOPED(mem_release) char *hint = sudo_hint();

		say("skip", "self-tests", "they need what failed above");
		if (hint)
			say("note", "to run this as root", hint);
		return EXIT_FAILED;
	}
	test_cpu_mode(&doctor);
	test_wall_mode(&doctor, &logs);
	if (doctor.pid)
		test_target(&doctor);
	if (logs.len && verifier_log_instructions(logs.items))
		puts("\nInstructions verified, of the 1000000 that a program may take:");
	vec_for(log, &logs)
		if (verifier_log_instructions(log))
			printf("  %-14s %7lu\n", log->program, verifier_log_instructions(log));
	vec_free(&logs);
	return doctor.failures ? EXIT_FAILED : EXIT_OK;
}
