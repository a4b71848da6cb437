#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "analysis/native_lines.h"
#include "base/claim.h"
#include "base/signals.h"
#include "base/text.h"
#include "capture/capture.h"
#include "cli/event_args.h"
#include "cli/output_name.h"
#include "cli/sampler_args.h"
#include "cli/summary.h"
#include "cli/view_args.h"
#include "process/launch.h"
#include "sampler/sampler.h"

#define DEFAULT_HZ 99
#define FLUSH_INTERVAL (500 * NS_PER_MS)

enum {
	KEY_GIL = 0x400,
	KEY_WAIT_CHILDREN,
	KEY_EXPAND_OUTPUT,
	KEY_SOURCE,
	KEY_CONTROLLED,
};

struct record_args {
	struct sampler_options sampler;
	struct view_options view;
	const struct format *format; /* NULL for a capture. */
	const char *output;
	char **command;
	u64 duration;
	bool gil_only;
	bool waits_for_children;
	bool expands_output;
	bool is_controlled;
};

struct recording {
	const struct record_args *args;
	struct launch launch;
	struct sampler *sampler;
	struct claim claim;
	struct output capture;
	struct output exported;
	struct capture_writer *writer;
	struct summary summary;
	int signals;
};

static error_t parse(int key, char *value, struct argp_state *state)
{
	struct record_args *args = state->input;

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
		if (sampler_args_take_pids(state, value, &args->sampler))
			return 0;
		args->command = state->argv + state->next - 1;
		state->next = state->argc;
		return 0;
	case ARGP_KEY_END:
		sampler_args_finish(state, &args->sampler, args->command, DEFAULT_HZ);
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

static void take_sample(void *context, const struct sample *sample)
{
	struct recording *r = context;

	if (r->args->gil_only && !sample->holds_gil &&
	    sampler_profile(r->sampler)->streams.items[sample->stream].shape != SHAPE_GAUGE)
		return;
	/* The writer needs the start time, and in the timed modes samples may come before the start returns.
	 */
	if (!r->writer)
		r->writer = capture_writer_new(sampler_profile(r->sampler), &r->capture);
	capture_write_sample(r->writer, sample);
	summary_add(&r->summary, sampler_profile(r->sampler), sample);
}

/* A format is written from a capture at the end. That lies beside it meanwhile, so a crash loses nothing. */
static int open_outputs(struct recording *r, struct error *error)
{
	const struct record_args *args = r->args;
	const char *directory = getenv("TMPDIR");

	if (!args->format) {
		int result =
		        output_open(&r->capture, args->output ? args->output : CAPTURE_DEFAULT_PATH, error);

		if (!result && isatty(fileno(r->capture.file)))
			return FAIL(error, EINVAL,
			            "%s is a terminal, and a capture is not text; name a file with -o, or a "
			            "format with -f",
			            r->capture.path);
		if (result || r->capture.is_stream)
			return result;
		output_name_warn(r->capture.path);
		return claim_take(&r->claim, r->capture.path, error);
	}

	int result = output_open(&r->exported, args->output, error);

	if (!result && !r->exported.is_stream)
		result = claim_take(&r->claim, args->output, error);
	if (result)
		return result;

	SCOPED(mem_release)
	char *beside = r->exported.is_stream
	                       ? mem_format("%s/pyebpf-%d.data", directory ? directory : "/tmp", getpid())
	                       : mem_format("%s.partial.data", args->output);

	return output_open(&r->capture, beside, error);
}

static bool targets_have_ended(const struct recording *r)
{
	bool follows_children = r->args->duration || r->args->waits_for_children;

	return sampler_targets_ended(r->sampler) && !(follows_children && sampler_count_living(r->sampler));
}

static int sample_until_done(struct recording *r, struct error *error)
{
	struct profile *profile = sampler_profile(r->sampler);
	u64 now = profile->info.started;
	u64 end = r->args->duration ? now + r->args->duration : UINT64_MAX;
	int result = 0;

	for (u64 next_flush = now; !result && now < end && !targets_have_ended(r);) {
		struct pollfd stops[] = {{.fd = r->signals, .events = POLLIN},
		                         {.fd = STDIN_FILENO, .events = POLLIN}};

		if (poll(stops, 1 + r->args->is_controlled, 0) > 0)
			break;
		if (now >= next_flush) {
			next_flush = now + FLUSH_INTERVAL;
			result = capture_flush(r->writer, now, error);
			/* It would erase what a command has written to the terminal, such as a prompt. */
			if (!r->args->command || !isatty(STDOUT_FILENO))
				summary_show_status(&r->summary, profile, now);
		}
		now = sampler_step(r->sampler, result ? now : MIN(next_flush, end));
	}
	return result;
}

static const char *why_empty(const struct recording *r)
{
	const struct sampler_options *options = &r->args->sampler;

	if (options->selection.cgroup)
		return "no process in that cgroup was in a state that these options record, or it has no "
		       "Python; 'pyebpf ps' lists those in view";
	if (!sampler_has_time(options))
		return "the target had no such event while it was recorded";
	if (options->mode == MODE_GIL_WAIT)
		return "no thread waited for the GIL; --mode wall shows what they did wait for";
	if (options->mode != MODE_CPU || r->args->gil_only)
		return "no selected thread was in a state that these options record";
	return "no tick found the target on a CPU, so it was idle or very brief; --mode wall or 'pyebpf "
	       "dump' shows what it waits for";
}

static void suggest_next(const struct recording *r)
{
	const char *path = r->args->format ? r->exported.path : r->capture.path;
	SCOPED(mem_release) char *shown = text_printable(path, strlen(path));
	bool is_default = strcmp(path, CAPTURE_DEFAULT_PATH) == 0;
	const char *quote = strpbrk(shown, " \"$&()*;<>?\\`|") ? "'" : "";

	if (r->args->format ? r->exported.is_stream : r->capture.is_stream)
		return;
	if (r->args->format)
		fprintf(stderr, "  wrote %s\n", shown);
	else
		fprintf(stderr, "  wrote %s; next: pyebpf report%s%s%s%s\n", shown, is_default ? "" : " ",
		        quote, is_default ? "" : shown, quote);
}

static void warn_of_survivors(const struct recording *r)
{
	size_t living = targets_have_ended(r) ? sampler_count_living(r->sampler) : 0;

	if (living)
		fprintf(stderr,
		        "  warning: the target has ended, but %zu of its descendants still run%s; add "
		        "--wait-children or -d to go on recording them\n",
		        living, living == 1 ? "s" : "");
}

static int finish(struct recording *r, int result, struct error *error)
{
	u64 stopped = sampler_stop(r->sampler);

	result = result ? result : capture_finish(r->writer, stopped, error);
	summary_clear_status(&r->summary);
	if (!result && r->args->format) {
		result = format_export(r->args->format, (struct inputs){(const char *[]){r->capture.path}, 1},
		                       NULL, r->args->view, &r->exported, NULL, error);
		if (!result)
			unlink(r->capture.path);
	}
	if (result && !r->capture.is_stream)
		notice("what was recorded is in %s", r->capture.path);
	if (result)
		return result;

	SCOPED(mem_release) char *miss = r->summary.samples ? NULL : sampler_why_none_selected(r->sampler);
	SCOPED(mem_release) char *shown = miss ? text_printable(miss, strlen(miss)) : NULL;

	summary_print(&r->summary, sampler_profile(r->sampler), shown ? shown : why_empty(r));
	warn_of_survivors(r);
	if (r->summary.samples && !sampler_saw_python(r->sampler) &&
	    !r->args->sampler.selection.all_processes)
		fputs("  warning: the command is not Python and started none, so the stacks are native\n",
		      stderr);
	if (r->args->sampler.native_lines)
		native_lines_warn(sampler_profile(r->sampler));
	suggest_next(r);
	return 0;
}

/* Sets *status if the command cannot be run. */
static int record(struct recording *r, int *status, struct error *error)
{
	int result = open_outputs(r, error);

	result = result ? result : sampler_open(&r->sampler, &r->args->sampler, take_sample, r, error);
	result = result ? result : sampler_start(r->sampler, error);
	if (!result && r->args->command && (result = launch_release(&r->launch, error)))
		*status = result == -ENOENT ? 127 : 126;
	if (result)
		return result;
	if (!r->writer)
		r->writer = capture_writer_new(sampler_profile(r->sampler), &r->capture);
	sampler_watch(r->sampler, r->signals);
	result = output_publish(&r->capture, true, error);
	if (!result && r->args->is_controlled) {
		sampler_watch(r->sampler, STDIN_FILENO);
		dprintf(STDOUT_FILENO, "ready\n");
	}
	return result ? result : finish(r, sample_until_done(r, error), error);
}

/* We stand in for the command, so a signal that was meant for it, and reached only us, is passed on. */
static void await_command(struct recording *r, int *status)
{
	SCOPED(fd_release) int ended = (int)syscall(SYS_pidfd_open, r->launch.pid, 0);
	bool quiet = false;

	while (!launch_reap(&r->launch, status)) {
		bool from_terminal;
		int signal = signals_take(r->signals, &from_terminal);

		if (signal && !from_terminal)
			kill(r->launch.pid, signal);
		if (!signal && !quiet)
			notice("the recording has ended; waiting for %s, which still runs", r->launch.name);
		quiet = true;
		poll((struct pollfd[]){{.fd = r->signals, .events = POLLIN}, {.fd = ended, .events = POLLIN}},
		     2, 1000);
	}
}

int command_record(int argc, char **argv)
{
	struct record_args args = {0};
	struct recording r = {.args = &args, .launch.channel = -1};
	struct error error;
	int status = EXIT_OK;

	argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &args);

	int result = args.command ? launch_prepare(&r.launch, args.command, &error) : 0;

	args.sampler.selection.launched = (u32)r.launch.pid;

	SCOPED(mem_release)
	char *expanded =
	        args.expands_output ? output_name_expand(args.output, &args.sampler.selection) : NULL;

	args.output = expanded ? expanded : args.output;
	r.signals = signals_open();
	summary_init(&r.summary, &args.view);
	result = result ? result : record(&r, &status, &error);
	capture_writer_free(r.writer);
	sampler_close(r.sampler);
	output_close(&r.capture);
	output_close(&r.exported);
	claim_release(&r.claim);
	summary_free(&r.summary);
	vec_free(&args.sampler.selection.pids);

	int own_status = command_status(result, &error);

	if (r.launch.pid && r.launch.channel < 0)
		await_command(&r, &status);
	launch_close(&r.launch);
	fd_release(&r.signals);
	return status ? status : own_status;
}
