#include "capture/capture.h"
#include "cli/help.h"
#include "cli/view_args.h"

enum {
	KEY_SOURCE = 0x400,
	KEY_SOURCE_DIR,
};

struct export_args {
	struct inputs inputs;
	const char *output;
	const struct format *format;
	struct policy policy;
};

static error_t parse(int key, char *value, struct argp_state *state)
{
	struct export_args *args = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &args->policy.view;
		state->child_inputs[1] = &args->policy.filter;
		return 0;
	case 'f':
		args->format = option_format(state, value);
		return 0;
	case 'o':
		args->output = value;
		return 0;
	case KEY_SOURCE_DIR:
		args->policy.view.source_dir = value;
		/* fallthrough */
	case KEY_SOURCE:
		args->policy.view.source = true;
		return 0;
	case ARGP_KEY_ARGS:
	case ARGP_KEY_NO_ARGS:
		args->inputs = option_inputs(state);
		return 0;
	case ARGP_KEY_END:
		if (!args->format && args->output)
			args->format = format_for_path(args->output);
		if (!args->format)
			usage_error(state, "no format was given; choose one of %s with -f", format_names());
		if (args->policy.view.source && args->format != &format_html)
			usage_error(state,
			            "only html can hold source, and %s cannot; leave out --source, or add -f "
			            "html",
			            args->format->name);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp_option options[] = {
        {"format", 'f', "FORMAT", 0,
         "html, svg, pprof, speedscope, firefox, perfetto, folded or perf-script (default: from the name "
         "given to -o)",
         0},
        {"source", KEY_SOURCE, NULL, 0, "Put the text of sampled files into the HTML page", 0},
        {"source-dir", KEY_SOURCE_DIR, "DIR", 0, "The same, and look for them under DIR too", 0},
        {"output", 'o', "FILE", 0, "Write here, not to standard output", 0},
        {0},
};

static int run(const struct argp *argp, const struct format *format, int argc, char **argv)
{
	struct export_args args = {.format = format};
	SCOPED(output_close) struct output output = {0};
	struct error error;

	help_parse(argp, (struct help_plan){.usual = "output format frames mode"}, argc, argv, 0, &args);

	int result = output_open(&output, args.output, &error);

	if (!result)
		result = format_export(args.format, args.inputs, args.policy, true, &output, &error);
	vec_free(&args.policy.filter.pids);
	return command_status(result, &error);
}

int command_export(int argc, char **argv)
{
	static const struct argp argp = {
	        .options = options,
	        .parser = parse,
	        .args_doc = "[FILE...]",
	        .doc = "Convert a capture (default: " CAPTURE_DEFAULT_PATH ") to another format.\v"
	               "Several files are read as one. Each may be gzipped, folded text, or - for standard "
	               "input.\n\n"
	               "Examples:\n"
	               "  pyebpf export -o flame.html\n"
	               "  pyebpf export -f folded --frames python\n"
	               "  pyebpf export night.data --pid 1234 --time 10,20 -o slow.perf",
	        .children = view_and_filter_argp,
	};

	return run(&argp, NULL, argc, argv);
}

int command_script(int argc, char **argv)
{
	static const struct argp argp = {
	        .options = options + 3,
	        .parser = parse,
	        .args_doc = "[FILE...]",
	        .doc = "Print a capture (default: " CAPTURE_DEFAULT_PATH ") as 'perf script' does.\v"
	               "Examples:\n"
	               "  pyebpf script | stackcollapse-perf.pl | flamegraph.pl > flame.svg",
	        .children = view_and_filter_argp,
	};

	return run(&argp, &format_perf_script, argc, argv);
}
