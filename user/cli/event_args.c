#include "cli/event_args.h"

static error_t parse(int key, char *value, struct argp_state *state)
{
	struct sampler_options *options = state->input;
	struct error error;

	switch (key) {
	case 'e':
		if (event_list_add(&options->events, value, &error))
			usage_error(state, "%s", error.text);
		return 0;
	case 'c':
		options->events.count = (u32)option_uint(state, "-c", value, 1, UINT32_MAX);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp event_argp = {
        .options =
                (const struct argp_option[]){
                        {"events", 'e', "EVENT", 0,
                         "Sample this and not the timer, which is cpu-clock: exceptions, page-faults, "
                         "context-switches, "
                         "cycles, syscalls:sys_enter_connect, ...",
                         0},
                        {"count", 'c', "COUNT", 0,
                         "Take one event in so many (default: as many as are cheap)", 0},
                        {0},
                },
        .parser = parse,
};

void event_args_finish(const struct argp_state *state, struct sampler_options *options,
                       const struct view_options *view)
{
	struct event_list *events = &options->events;
	struct error error;

	/* That is perf's long name for -e. */
	if (view->event && !events->len && !events->has_timer && strcmp(view->event, STREAM_TOUCHES) != 0 &&
	    event_list_add(events, view->event, &error))
		usage_error(state, "%s", error.text);

	bool is_known = !view->event ||
	                (strcmp(view->event, STREAM_TIMER) == 0 && sampler_has_time(options)) ||
	                (strcmp(view->event, STREAM_TOUCHES) == 0 && event_list_has_faults(events));

	if (events->count && !events->len)
		usage_error(state,
		            "-c counts the events of -e, and there are none; -F sets the timer's rate");
	for (u32 i = 0; i < events->len && !is_known; i++)
		is_known = strcmp(view->event, events->items[i].name) == 0;
	if (!is_known)
		usage_error(state, "--event chooses among those that are sampled, and '%s' is not; add -e %s",
		            view->event,
		            strcmp(view->event, STREAM_TOUCHES) == 0 ? "page-faults" : view->event);
}
