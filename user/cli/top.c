#include <unistd.h>

#include "base/signals.h"
#include "cli/event_args.h"
#include "cli/help.h"
#include "cli/sampler_args.h"
#include "cli/view_args.h"
#include "reading/reading.h"
#include "sampler/sampler.h"
#include "top/view.h"
#include "top/window.h"

#define DEFAULT_HZ 99
#define DEFAULT_SECONDS 5
#define MOST_SECONDS 300
/* A resize wakes nobody if its signal goes to the sampler's other thread. */
#define LONGEST_WAIT (200 * NS_PER_MS)

enum {
	KEY_GIL = 0x400,
	KEY_WINDOW,
	KEY_AWAITING,
};

struct top_args {
	struct sampler_options sampler;
	struct view_options view;
	u64 seconds;
	bool gil_only;
	enum awaiting awaiting;
};

struct top {
	const struct top_args *args;
	struct sampler *sampler;
	struct top_view *view;
	struct window window;
	int signals;
};

static error_t parse(int key, char *value, struct argp_state *state)
{
	struct top_args *args = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = state->child_inputs[1] = state->child_inputs[3] = &args->sampler;
		state->child_inputs[2] = &args->view;
		return 0;
	case KEY_WINDOW:
		args->seconds = option_uint(state, "--window", value, 1, MOST_SECONDS);
		return 0;
	case KEY_AWAITING:
		args->awaiting = AWAITING_ONLY;
		args->sampler.async = true;
		return 0;
	case KEY_GIL:
		args->gil_only = true;
		return 0;
	case ARGP_KEY_ARG:
		if (sampler_args_take_pids(state, value, &args->sampler))
			return 0;
		usage_error(state, "top runs no command, and '%s' is not an option; use -p PID or -a", value);
	case ARGP_KEY_END:
		sampler_args_finish(state, &args->sampler, false, DEFAULT_HZ);
		event_args_finish(state, &args->sampler, &args->view);
		args->sampler.native_lines = args->view.native_lines;
		args->view.native_lines = false;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
        .options =
                (const struct argp_option[]){
                        {"window", KEY_WINDOW, "SECONDS", 0, "How much of the past to show (default: 5)", 0},
                        {"gil", KEY_GIL, NULL, 0, "Keep only samples whose thread held the GIL", 0},
                        {"awaiting", KEY_AWAITING, NULL, 0,
                         "With --mode wall: show where tasks and greenlets wait, not threads", 0},
                        {0},
                },
        .parser = parse,
        .args_doc = "-p PID[,PID...]\n-a",
        .doc = "Show the busiest functions, processes and threads, live. Press ? for the keys.\v"
               "Examples:\n"
               "  sudo pyebpf top -p 1234\n"
               "  sudo pyebpf top -a --mode wall",
        .children = (const struct argp_child[]){{&target_argp, 0, "Targets:", 1},
                                                {&rate_argp, 0, "Sampling:", 2},
                                                {&view_argp, 0, "Stacks:", 4},
                                                {&event_argp, 0, "Events:", 3},
                                                {0}},
};

static void take_sample(void *context, const struct sample *sample)
{
	struct top *top = context;

	if (!top->args->gil_only || sample->holds_gil)
		window_add(&top->window, sample);
}

static void show_until(struct top *top, u64 second)
{
	struct dataset *recent =
	        reading_new_dataset(&(struct policy){.filter.awaiting = top->args->awaiting});

	window_gather(&top->window, second - MIN(second, top->args->seconds), second, recent);
	top_view_update(top->view, recent);
}

static void watch_until_done(struct top *top)
{
	/* A thread that stays blocked is reported once a second, so a second is complete only after that. */
	u64 lag = top->args->sampler.mode == MODE_CPU ? 0 : NS_PER_S + LONGEST_WAIT;
	u64 now = sampler_profile(top->sampler)->info.started;
	u64 origin = now + lag;
	u64 shown = 0;

	sampler_watch(top->sampler, top->signals);
	sampler_watch(top->sampler, STDIN_FILENO);
	while (top_view_input(top->view) && !signals_take(top->signals, NULL) &&
	       !sampler_targets_ended(top->sampler)) {
		now = sampler_step(top->sampler, MIN(now + LONGEST_WAIT, origin + (shown + 1) * NS_PER_S));
		if (now >= origin + (shown + 1) * NS_PER_S) {
			shown = (now - origin) / NS_PER_S;
			show_until(top, shown);
		}
	}
}

static int run(struct top *top, struct error *error)
{
	int result = top_view_check(error);

	result = result ? result : sampler_open(&top->sampler, &top->args->sampler, take_sample, top, error);
	if (result)
		return result;
	top->window.source = sampler_profile(top->sampler);
	top->window.lens = policy_lens(
	        &(struct policy){.filter.awaiting = top->args->awaiting, .view = top->args->view});
	top->view = top_view_open(top->args->view, error);
	result = top->view ? sampler_start(top->sampler, error) : -ENOTTY;
	if (!result)
		watch_until_done(top);
	top_view_close(top->view);
	if (!result && sampler_targets_ended(top->sampler))
		notice("the target has ended");
	return result;
}

int command_top(int argc, char **argv)
{
	struct top_args args = {.seconds = DEFAULT_SECONDS};
	struct top top = {.args = &args};
	struct error error;

	help_parse(&argp, (struct help_plan){.usual = "pid all mode requests"}, argc, argv, 0, &args);
	top.signals = signals_open();

	int result = run(&top, &error);

	sampler_close(top.sampler);
	window_free(&top.window);
	fd_release(&top.signals);
	vec_free(&args.sampler.selection.pids);
	return command_status(result, &error);
}
