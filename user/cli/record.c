#include "capture/capture.h"
#include "cli/event_args.h"
#include "cli/help.h"
#include "cli/output_name.h"
#include "cli/recording.h"
#include "cli/sampler_args.h"
#include "cli/view_args.h"

enum {
	KEY_GIL = 0x400,
	KEY_WAIT_CHILDREN,
	KEY_EXPAND_OUTPUT,
	KEY_SOURCE,
	KEY_CONTROLLED,
};

static error_t parse(int key, char *value, struct argp_state *state)
{
	struct recording_plan *args = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = state->child_inputs[1] = state->child_inputs[3] = &args->sampler;
		state->child_inputs[2] = &args->view;
		return 0;
	case 'd':
		args->duration = option_duration(state, "-d", value);
		return 0;
	case 'o':
		args->output = value;
		return 0;
	case 'f':
		args->format = option_format(state, value);
		return 0;
	case KEY_GIL:
		args->gil_only = true;
		return 0;
	case KEY_SOURCE:
		args->sampler.keeps_source = args->view.source = true;
		return 0;
	case KEY_WAIT_CHILDREN:
		args->waits_for_children = true;
		return 0;
	case KEY_EXPAND_OUTPUT:
		args->expands_output = true;
		return 0;
	case KEY_CONTROLLED:
		args->is_controlled = true;
		return 0;
	case ARGP_KEY_ARG:
		args->command = sampler_args_take_target(state, value, &args->sampler);
		return 0;
	case ARGP_KEY_END:
		sampler_args_finish(state, &args->sampler, args->command, RECORDING_HZ);
		event_args_finish(state, &args->sampler, &args->view);
		args->sampler.is_read_later = args->sampler.follows_memory = true;
		/* The sampler adds them, since only it can reach the target's files. */
		args->sampler.native_lines = args->view.native_lines;
		args->view.native_lines = false;
		if (!args->format && args->output)
			args->format = format_for_path(args->output);
		/* Other formats hold more than the view shows, and idle threads are told by native names. */
		args->sampler.python_only =
		        args->format == &format_folded && view_is_python_only(&args->view) &&
		        (args->view.show_idle || !mode_info(args->sampler.mode)->is_timed);
		if (args->is_controlled && (args->command || !args->output || strcmp(args->output, "-") == 0))
			usage_error(
			        state,
			        "--controlled uses standard input and output; give -p or -a, and -o FILE");
		if (args->expands_output)
			output_name_check(state, args->output);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
        .options =
                (const struct argp_option[]){
                        {"duration", 'd', "SECONDS", 0,
                         "Stop after this long (default: at Ctrl-C, or when the target ends)", 0},
                        {"output", 'o', "FILE", 0,
                         "Where to write (default: " CAPTURE_DEFAULT_PATH
                         "); the name's ending selects the format",
                         0},
                        {"format", 'f', "FORMAT", 0,
                         "Write this format, as 'pyebpf export' does, and not a capture", 0},
                        {"gil", KEY_GIL, NULL, 0, "Keep only samples whose thread held the GIL", 0},
                        {"source", KEY_SOURCE, NULL, 0,
                         "Store the text of the sampled Python files and notebook cells", 0},
                        {"wait-children", KEY_WAIT_CHILDREN, NULL, 0,
                         "Go on while the target's descendants live, as -d does", 0},
                        {"controlled", KEY_CONTROLLED, NULL, 0,
                         "For programs: print 'ready' once sampling runs, and stop when the pipe on standard "
                         "input has data or ends",
                         0},
                        {"expand-output", KEY_EXPAND_OUTPUT, NULL, 0,
                         "In the name after -o, %p is the target's PID and %h the host's name", 0},
                        {0},
                },
        .parser = parse,
        .args_doc = "-p PID[,PID...]\n-a\n-- COMMAND...",
        .doc = "Sample Python, native and kernel stacks, by default at 99 Hz.\v"
               "Examples:\n"
               "  sudo pyebpf record -p 1234 -d 30\n"
               "  sudo pyebpf record -a -d 10 -o host.html\n"
               "  sudo pyebpf record -p 1234 -e syscalls:sys_enter_connect -c 1\n"
               "  sudo pyebpf record --mode wall -- python3 app.py",
        .children =
                (const struct argp_child[]){
                        {&target_argp, 0, "Targets:", 1},
                        {&rate_argp, 0, "Sampling:", 2},
                        {&view_argp, 0, "Stacks (--native-lines is stored; the others need a format):", 4},
                        {&event_argp, 0, "Events:", 3},
                        {0}},
};

int command_record(int argc, char **argv)
{
	struct recording_plan plan = {0};

	help_parse(&argp, (struct help_plan){.usual = "pid all duration output mode"}, argc, argv,
	           ARGP_IN_ORDER, &plan);
	return recording_run(&plan);
}
