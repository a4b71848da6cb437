#include <sys/ioctl.h>
#include <unistd.h>

#include "base/json.h"
#include "base/output.h"
#include "base/text.h"
#include "cli/sampler_args.h"
#include "kernel/preflight.h"
#include "targets/readiness.h"

#define COMMAND_COLUMN 32

enum {
	KEY_JSON = 0x400,
	KEY_PYTHON_VERSION,
};

struct ps_args {
	struct py_version python_version;
	bool json;
};

static error_t parse(int key, char *value, struct argp_state *state)
{
	struct ps_args *args = state->input;

	switch (key) {
	case KEY_JSON:
		args->json = true;
		return 0;
	case KEY_PYTHON_VERSION:
		args->python_version = option_python_version(state, value);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
        .options =
                (const struct argp_option[]){
                        {"json", KEY_JSON, NULL, 0, "Print a JSON array", 0},
                        {"python-version", KEY_PYTHON_VERSION, "X.Y", 0, "Override the detected version", 0},
                        {0},
                },
        .parser = parse,
        .doc = "List the Python processes in view, and say whether each can be profiled.\v"
               "Examples:\n"
               "  sudo pyebpf ps\n"
               "  sudo pyebpf ps --json",
};

static char *command_line(u32 pid, const char *comm)
{
	size_t size = 0;
	SCOPED(mem_release) char *arguments = proc_arguments(pid, &size);

	if (!arguments)
		return text_printable(comm, strlen(comm));
	while (size && !arguments[size - 1])
		size--;
	for (size_t i = 0; i < size; i++)
		if (!arguments[i])
			arguments[i] = ' ';
	return text_printable(arguments, size);
}

static void print_row(FILE *out, u32 pid, const struct readiness *found, const char *command)
{
	struct winsize window = {0};
	size_t shown = strlen(command);

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > COMMAND_COLUMN + 8)
		shown = MIN(shown, (size_t)window.ws_col - COMMAND_COLUMN);
	while ((command[shown] & 0xc0) == 0x80)
		shown--;
	fprintf(out, "%7u  %-13s %-7s  %.*s\n", pid, found->python ? found->python->title : "?",
	        found->problem ? "cannot" : "ready", (int)shown, command);
	if (found->problem)
		fprintf(out, "%9s%s\n", "", found->problem);
}

static void print_object(yajl_gen json, u32 pid, const struct readiness *found, const char *command)
{
	const struct interpreter *python = found->python;
	SCOPED(mem_release)
	char *version = python ? mem_copy(python->title, strspn(python->title, "0123456789.")) : NULL;

	yajl_gen_map_open(json);
	json_put_int(json, "pid", pid);
	json_put_string(json, "version", version && *version ? version : NULL);
	json_put_bool(json, "free_threaded", python && python->version.free_threaded);
	json_put_bool(json, "debug", python && strstr(python->title, "debug"));
	json_put_string(json, "command", command);
	json_put_bool(json, "ready", !found->problem);
	json_put_string(json, "status", found->problem ? found->problem : "ready");
	yajl_gen_map_close(json);
}

static void list(struct modules *modules, bool as_json, FILE *out)
{
	yajl_gen json = as_json ? json_open(out, true) : NULL;
	id_vec pids = {0};

	if (json)
		yajl_gen_array_open(json);
	else
		fprintf(out, "%7s  %-13s %-7s  %s\n", "PID", "PYTHON", "STATUS", "COMMAND");
	proc_list("/proc", &pids);
	vec_for(pid, &pids) {
		struct readiness found;

		if (!readiness_check(modules, *pid, &found))
			continue;

		SCOPED(mem_release) char *command = command_line(*pid, found.comm);

		if (json)
			print_object(json, *pid, &found, command);
		else
			print_row(out, *pid, &found, command);
	}
	if (json) {
		yajl_gen_array_close(json);
		json_close(json);
	}
	vec_free(&pids);
}

int command_ps(int argc, char **argv)
{
	SCOPED(modules_free) struct modules modules = {0};
	SCOPED(output_close) struct output output = {0};
	struct ps_args args = {0};
	counter_vec counters = {0};
	struct error error;

	argp_parse(&argp, argc, argv, 0, NULL, &args);
	preflight_raise_limits();

	int result = proc_check(&error);

	modules_init(&modules, (struct module_options){.forced_version = args.python_version}, &counters);
	result = result ? result : output_open(&output, NULL, &error);
	if (!result) {
		list(&modules, args.json, output.file);
		result = output_publish(&output, false, &error);
	}
	vec_free(&counters);
	return command_status(result, &error);
}
