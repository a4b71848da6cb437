#include "cli/command.h"

static const struct {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
} commands[] = {
        {"why", command_why, "Say what is wrong, and in which line"},
        {"record", command_record, "Sample processes into a capture, or straight into another format"},
        {"top", command_top, "Show the busiest functions, live"},
        {"agent", command_agent, "Sample all the time, keep a history, and feed Pyroscope or OTLP"},
        {"report", command_report, "Say what was wrong in a capture, and where the time went"},
        {"diff", command_diff, "Say what got slower or faster between two captures"},
        {"export", command_export, "Convert a capture to another format"},
        {"script", command_script, "Print a capture as 'perf script' does"},
        {"doctor", command_doctor, "Check that sampling works here, and say what to do if not"},
        {"dump", command_dump, "Print every thread's stack as it is now"},
        {"heap", command_heap, "Say what holds the memory, and which lines make it grow"},
        {"ps", command_ps, "List the Python processes in view"},
};

static void print_help(FILE *out)
{
	fputs("Usage: pyebpf COMMAND [OPTION...]\n"
	      "Sample Python, native and kernel stacks with eBPF, without stopping the target.\n\n"
	      "Commands:\n",
	      out);
	for (size_t i = 0; i < COUNT(commands); i++)
		fprintf(out, "  %-8s %s\n", commands[i].name, commands[i].summary);
	fputs("\nExamples:\n"
	      "  sudo pyebpf why -p 1234\n"
	      "  sudo pyebpf record -p 1234 -d 30\n"
	      "  pyebpf export -f folded\n\n"
	      "'pyebpf COMMAND --help' lists a command's options; 'pyebpf --version' names the release.\n",
	      out);
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		print_help(stderr);
		return EXIT_USAGE;
	}
	if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 || strcmp(argv[1], "help") == 0) {
		print_help(stdout);
		return EXIT_OK;
	}
	if (strcmp(argv[1], "--version") == 0 || strcmp(argv[1], "-V") == 0) {
		puts("pyebpf " PYEBPF_VERSION);
		return EXIT_OK;
	}
	argp_err_exit_status = EXIT_USAGE;
	for (size_t i = 0; i < COUNT(commands); i++) {
		char name[32];

		if (strcmp(argv[1], commands[i].name) != 0)
			continue;
		snprintf(name, sizeof(name), "pyebpf %s", commands[i].name);
		argv[1] = name;
		return commands[i].run(argc - 1, argv + 1);
	}
	notice("there is no command '%s' (see 'pyebpf --help')", argv[1]);
	return EXIT_USAGE;
}
