#include "cli/request_args.h"

#include "requests/options.h"

enum {
	KEY_REQUESTS = 0x3c0,
	KEY_REQUEST,
	KEY_SPLIT_BY,
	KEY_TRACE_IDS,
};

static void add_function(const struct argp_state *state, struct request_options *options, const char *value)
{
	size_t count = 0;

	while (options->functions[count])
		count++;
	if (!*value || *value == '-' || strpbrk(value, " ()"))
		usage_error(state,
		            "--request takes a function, such as handle or jobs.py:Job.run, not '%s'; for a "
		            "server or a task queue, use --requests",
		            value);
	if (count == MAX_CALL_CODES)
		usage_error(state, "--request is given more than %d times; choose fewer functions",
		            MAX_CALL_CODES);
	options->functions[count] = value;
}

static void add_split(const struct argp_state *state, struct request_options *options, const char *value)
{
	struct value_path *path = &options->splits[options->split_count];
	struct error error;

	if (options->split_count == MAX_SPLITS)
		usage_error(state, "--split-by is given more than %d times; choose fewer values", MAX_SPLITS);
	if (value_path_parse(value, path, &error))
		usage_error(state, "--split-by '%s' %s; write it as view:request.user.id or context:tenant",
		            value, error.text);
	for (size_t i = 0; i < options->split_count; i++)
		if (strcmp(options->splits[i].label, path->label) == 0)
			usage_error(state, "--split-by '%s' and '%s' both end in '%s'; give one of them",
			            options->splits[i].text, value, path->label);
	options->split_count++;
}

static error_t parse(int key, char *value, struct argp_state *state)
{
	struct request_options *options = state->input;

	if (key < KEY_REQUESTS || key > KEY_TRACE_IDS)
		return ARGP_ERR_UNKNOWN;
	options->enabled = true;
	options->trace_ids |= key == KEY_TRACE_IDS;
	if (key == KEY_REQUEST)
		add_function(state, options, value);
	if (key == KEY_SPLIT_BY)
		add_split(state, options, value);
	return 0;
}

const struct argp request_argp = {
        .options =
                (const struct argp_option[]){
                        {"requests", KEY_REQUESTS, NULL, 0, "Time each request or job, by its endpoint", 0},
                        {"request", KEY_REQUEST, "FUNCTION", 0, "Time each call of this function instead", 0},
                        {"split-by", KEY_SPLIT_BY, "FUNCTION:VARIABLE", 0,
                         "Label each request with this value, or with context:NAME; .name and [key] may "
                         "follow",
                         0},
                        {"trace-ids", KEY_TRACE_IDS, NULL, 0,
                         "Keep the trace id that OpenTelemetry or ddtrace gave each request", 0},
                        {0},
                },
        .parser = parse,
};
