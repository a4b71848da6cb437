#include "cli/view_args.h"

#include "base/text.h"
#include "capture/capture.h"
#include "cli/range_args.h"
#include "kernel/event_names.h"

enum {
	KEY_FRAMES = 0x200,
	KEY_GRANULARITY,
	KEY_THREADS,
	KEY_NATIVE_LINES,
	KEY_PID,
	KEY_THREAD,
	KEY_CONTAINER,
	KEY_TIME,
	KEY_GIL,
	KEY_MODE,
	KEY_MINE,
	KEY_FOCUS,
	KEY_HIDE,
	KEY_SHOW_IDLE,
	KEY_AWAITING,
	KEY_NO_AWAITING,
	KEY_POOLS,
	KEY_EVENT,
	KEY_ENDPOINT,
	KEY_SLOWER_THAN,
};

static void add_pattern(const struct argp_state *state, const char *option, const char *value,
                        struct patterns *patterns)
{
	size_t count = 0;

	while (patterns->items[count])
		count++;
	if (!*value)
		usage_error(state, "%s needs a pattern that is not empty, such as a package's name", option);
	if (count == MOST_PATTERNS)
		usage_error(state, "%s is given more than %d times; cover several names with *", option,
		            MOST_PATTERNS);
	patterns->items[count] = value;
}

static error_t parse_view(int key, char *value, struct argp_state *state)
{
	static const char *const frames[] = {[FRAMES_MIXED] = "mixed",
	                                     [FRAMES_PYTHON] = "python",
	                                     [FRAMES_ALL] = "all",
	                                     [FRAMES_MINE] = "mine",
	                                     NULL};
	static const char *const granularities[] = {"line", "function", NULL};
	struct view_options *options = state->input;

	switch (key) {
	case KEY_FRAMES:
		options->frames = option_choice(state, "--frames", value, frames);
		return 0;
	case KEY_GRANULARITY:
		options->granularity =
		        option_choice(state, "--granularity", value, granularities) ? BY_FUNCTION : BY_LINE;
		return 0;
	case KEY_NATIVE_LINES:
		options->native_lines = true;
		return 0;
	case KEY_MINE:
		add_pattern(state, "--mine", value, &options->mine);
		return 0;
	case KEY_FOCUS:
		add_pattern(state, "--focus", value, &options->focus);
		return 0;
	case KEY_HIDE:
		add_pattern(state, "--hide", value, &options->hide);
		return 0;
	case KEY_SHOW_IDLE:
		options->show_idle = true;
		return 0;
	case KEY_EVENT:
		options->event = event_proper_name(value);
		return 0;
	case KEY_POOLS:
		options->pools =
		        option_choice(state, "--pools", value, (const char *[]){"caller", "own", NULL})
		                ? POOLS_OWN
		                : POOLS_CALLER;
		return 0;
	case KEY_THREADS:
		options->thread_roots = true;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp view_argp = {
        .options =
                (const struct argp_option[]){
                        {"frames", KEY_FRAMES, "WHICH", 0,
                         "mine, python, mixed (the default: hides the interpreter's call glue) or all", 0},
                        {"mine", KEY_MINE, "PATTERN", 0, "Count this installed package or path as my code",
                         0},
                        {"focus", KEY_FOCUS, "PATTERN", 0,
                         "Only stacks through this function, file or package", 0},
                        {"hide", KEY_HIDE, "PATTERN", 0, "Leave such frames out; their callers get the time",
                         0},
                        {"show-idle", KEY_SHOW_IDLE, NULL, 0, "Count threads that wait for work, too", 0},
                        {"event", KEY_EVENT, "NAME", 0,
                         "Which of the recorded events to show (default: time, or else the first)", 0},
                        {"pools", KEY_POOLS, "WHERE", 0,
                         "A thread pool's work: caller (the default for people) or own (in machine formats)",
                         0},
                        {"granularity", KEY_GRANULARITY, "UNIT", 0, "Group frames by line or by function", 0},
                        {"threads", KEY_THREADS, NULL, 0, "Keep the threads apart", 0},
                        {"native-lines", KEY_NATIVE_LINES, NULL, 0,
                         "Add files, lines and inlined functions to native frames, from DWARF", 0},
                        {0},
                },
        .parser = parse_view,
};

static void parse_time_range(const struct argp_state *state, const char *value, struct filter *filter)
{
	SCOPED(mem_release) char *copy = mem_string(value);
	char *to = copy;
	const char *from = strsep(&to, ",");

	if (!to || (*from && !text_to_duration(from, &filter->from)) ||
	    (*to && (!text_to_duration(to, &filter->to) || filter->to <= filter->from)))
		usage_error(
		        state,
		        "--time takes FROM,TO in seconds since the start, such as 2.5,10 or 30, and not '%s'",
		        value);
}

static error_t parse_filter(int key, char *value, struct argp_state *state)
{
	struct filter *filter = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = filter;
		return 0;
	case KEY_PID:
		option_pids(state, "--pid", value, &filter->pids);
		return 0;
	case KEY_THREAD:
	case KEY_CONTAINER:
		if (!*value)
			usage_error(state, "%s needs a value that is not empty",
			            key == KEY_THREAD ? "--thread" : "--container");
		*(key == KEY_THREAD ? &filter->thread : &filter->container) = value;
		return 0;
	case KEY_TIME:
		parse_time_range(state, value, filter);
		return 0;
	case KEY_MODE:
		filter->has_mode = true;
		filter->mode = option_mode(state, value);
		return 0;
	case KEY_AWAITING:
	case KEY_NO_AWAITING:
		filter->awaiting = key == KEY_AWAITING ? AWAITING_ONLY : AWAITING_NONE;
		return 0;
	case KEY_ENDPOINT:
		if (!*value || *value == '/')
			usage_error(state,
			            "--endpoint takes a handler's name as 'pyebpf report' lists it, not '%s'",
			            value);
		if (filter->requests.endpoint)
			usage_error(state,
			            "--endpoint is given twice; give one pattern, which may have * and ?");
		filter->requests.endpoint = value;
		return 0;
	case KEY_SLOWER_THAN:
		if (!strpbrk(value, "smh") || !text_to_duration(value, &filter->requests.slower_than) ||
		    !filter->requests.slower_than)
			usage_error(state, "--slower-than takes a time such as 250ms or 2s, not '%s'", value);
		return 0;
	case KEY_GIL:
		filter->gil_only = true;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp filter_argp = {
        .options =
                (const struct argp_option[]){
                        {"mode", KEY_MODE, "MODE", 0,
                         "Read a wall capture as cpu, off-cpu or gil-wait (default: as it was recorded)", 0},
                        {"pid", KEY_PID, "PID[,PID...]", 0, "Only these processes", 0},
                        {"thread", KEY_THREAD, "TID|NAME", 0, "Only this thread", 0},
                        {"container", KEY_CONTAINER, "ID", 0, "Only the container whose id starts so", 0},
                        {"time", KEY_TIME, "FROM,TO", 0,
                         "Only this span, in seconds since the start; either end may be left out", 0},
                        {"endpoint", KEY_ENDPOINT, "PATTERN", 0,
                         "Only the requests of this endpoint, or with KEY=VALUE those of one value", 0},
                        {"slower-than", KEY_SLOWER_THAN, "TIME", 0, "Only the requests that took this long",
                         0},
                        {"gil", KEY_GIL, NULL, 0, "Only samples whose thread held the GIL", 0},
                        {"awaiting", KEY_AWAITING, NULL, 0,
                         "Only the waiting of tasks and greenlets, from --async", 0},
                        {"no-awaiting", KEY_NO_AWAITING, NULL, 0, "Only the time of threads", 0},
                        {0},
                },
        .parser = parse_filter,
        .children = (const struct argp_child[]){{&range_argp, 0, NULL, 0}, {0}},
};

const struct argp_child view_and_filter_argp[] = {
        {&view_argp, 0, "Stacks:", 1}, {&filter_argp, 0, "Filters:", 2}, {0}};

struct inputs option_inputs(struct argp_state *state)
{
	static const char *const usual[] = {CAPTURE_DEFAULT_PATH};
	struct inputs inputs = {.paths = (const char *const *)state->argv + state->next,
	                        (size_t)(state->argc - state->next)};

	state->next = state->argc;
	option_check_inputs(state, inputs);
	return inputs.count ? inputs : (struct inputs){usual, .count = 1};
}

void option_check_inputs(const struct argp_state *state, struct inputs inputs)
{
	for (size_t i = 0; i < inputs.count; i++)
		for (size_t earlier = 0; earlier < i; earlier++)
			if (strcmp(inputs.paths[i], inputs.paths[earlier]) == 0)
				usage_error(state,
				            "'%s' is given twice, and would count double; name it once",
				            inputs.paths[i]);
}

size_t option_rows(const struct argp_state *state, const char *value)
{
	size_t rows = option_uint(state, "-n", value, 0, INT32_MAX);

	return rows ? rows : SIZE_MAX;
}

const struct format *option_format(const struct argp_state *state, const char *value)
{
	const struct format *format = format_named(value);

	if (!format && (strcmp(value, "flamegraph") == 0 || strcmp(value, "raw") == 0))
		usage_error(state, "py-spy's format '%s' is -f %s here", value,
		            *value == 'r' ? "folded" : "svg");
	if (!format)
		usage_error(state, "there is no format '%s'; choose one of %s", value, format_names());
	return format;
}
