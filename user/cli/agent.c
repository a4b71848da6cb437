#include "agent/agent.h"

#include <signal.h>

#include "base/signals.h"
#include "base/text.h"
#include "cli/help.h"
#include "cli/sampler_args.h"

#define DEFAULT_HZ 19
#define DEFAULT_DIRECTORY "/var/lib/pyebpf"
#define SHORTEST_INTERVAL (100 * NS_PER_MS)
#define LONGEST_INTERVAL (3600 * NS_PER_S)
#define RISKY_INTERVAL (1800 * NS_PER_S)

enum {
	KEY_DIR = 0x100,
	KEY_INTERVAL,
	KEY_KEEP_SIZE,
	KEY_KEEP_TIME,
	KEY_METRICS,
	KEY_WHY,
	KEY_PYROSCOPE,
	KEY_OTLP,
	KEY_PYROSCOPE_HEADERS,
	KEY_OTLP_HEADERS,
	KEY_LABEL,
	KEY_TENANT,
	KEY_CA_FILE,
	KEY_SEND_AS,
	KEY_SEND_TIMEOUT,
};

static void check_delivery(const struct argp_state *state, const struct delivery_options *options)
{
	bool sends = false;

	for (u32 id = 0; id < PROTOCOL_COUNT; id++) {
		const char *name = protocol_get(id)->name;
		struct error error;

		if (options->urls[id] && endpoint_check_url(id, options->urls[id], &error))
			usage_error(state, "%s", error.text);
		if (!options->urls[id] && options->header_files[id])
			usage_error(state, "--%s-headers has no effect alone; add --%s URL", name, name);
		sends |= options->urls[id] != NULL;
	}
	if (!sends && (options->labels.len || options->tenant || options->ca_file))
		usage_error(state, "--label, --tenant and --ca-file apply to what is sent; add --pyroscope "
		                   "URL or --otlp URL");
}

static error_t parse_delivery(int key, char *value, struct argp_state *state)
{
	struct delivery_options *options = state->input;
	struct error error;

	switch (key) {
	case KEY_PYROSCOPE:
	case KEY_OTLP:
		options->urls[key == KEY_OTLP ? PROTOCOL_OTLP : PROTOCOL_PYROSCOPE] = value;
		return 0;
	case KEY_PYROSCOPE_HEADERS:
	case KEY_OTLP_HEADERS:
		options->header_files[key == KEY_OTLP_HEADERS ? PROTOCOL_OTLP : PROTOCOL_PYROSCOPE] = value;
		return 0;
	case KEY_LABEL:
		if (labels_parse(&options->labels, value, &error))
			usage_error(state, "%s", error.text);
		return 0;
	case KEY_TENANT:
		options->tenant = value;
		return 0;
	case KEY_CA_FILE:
		options->ca_file = value;
		return 0;
	case KEY_SEND_AS:
		options->user = value;
		return 0;
	case KEY_SEND_TIMEOUT:
		options->timeout = option_duration(state, "--send-timeout", value);
		return 0;
	case ARGP_KEY_END:
		check_delivery(state, options);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp delivery_argp = {
        .options =
                (const struct argp_option[]){
                        {"pyroscope", KEY_PYROSCOPE, "URL", 0, "Push to Pyroscope at this base URL", 0},
                        {"otlp", KEY_OTLP, "URL", 0,
                         "Send OTLP profiles (alpha, protocol 1.11.0) over HTTP to this base URL", 0},
                        {"pyroscope-headers", KEY_PYROSCOPE_HEADERS, "FILE", 0,
                         "Lines of 'Name: value' for Pyroscope; also $PYEBPF_PYROSCOPE_HEADERS", 0},
                        {"otlp-headers", KEY_OTLP_HEADERS, "FILE", 0,
                         "The same for OTLP; also $PYEBPF_OTLP_HEADERS", 0},
                        {"label", KEY_LABEL, "KEY=VALUE", 0,
                         "Add or replace a label; an empty VALUE removes it", 0},
                        {"tenant", KEY_TENANT, "ID", 0, "Sent as X-Scope-OrgID", 0},
                        {"ca-file", KEY_CA_FILE, "FILE", 0, "Verify servers against these certificates", 0},
                        {"send-as", KEY_SEND_AS, "USER", 0, "Who sends (default: nobody)", 0},
                        {"send-timeout", KEY_SEND_TIMEOUT, "SECONDS", 0, "For one request (default: 30)", 0},
                        {0},
                },
        .parser = parse_delivery,
};

static error_t parse(int key, char *value, struct argp_state *state)
{
	struct agent_options *options = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &options->delivery;
		state->child_inputs[1] = state->child_inputs[2] = &options->sampler;
		return 0;
	case KEY_DIR:
		options->history.directory = value;
		return 0;
	case KEY_INTERVAL:
		options->interval = option_duration(state, "--interval", value);
		if (options->interval < SHORTEST_INTERVAL || options->interval > LONGEST_INTERVAL)
			usage_error(state, "--interval takes a time from 0.1s to 1h, not '%s'", value);
		return 0;
	case KEY_KEEP_SIZE:
		options->history.keep_bytes = option_size(state, "--keep-size", value);
		return 0;
	case KEY_KEEP_TIME:
		options->history.keep_time = option_duration(state, "--keep-time", value);
		return 0;
	case KEY_WHY:
		options->sampler.explains = true;
		return 0;
	case KEY_METRICS:
		options->metrics = value;
		return 0;
	case ARGP_KEY_ARG:
		if (sampler_args_take_pids(state, value, &options->sampler))
			return 0;
		usage_error(state,
		            "the agent runs no command, so '%s' is one word too many; use 'pyebpf record'",
		            value);
	case ARGP_KEY_END:
		options->sampler.selection.host_wide |= !options->sampler.selection.pids.len;
		/* The packaged unit gives --why before the user's own options. */
		if (options->sampler.has_mode && options->sampler.mode != MODE_WALL)
			options->sampler.explains = false;
		if (options->sampler.explains)
			sampler_args_explain(state, &options->sampler);
		sampler_args_finish(state, &options->sampler, false, DEFAULT_HZ);
		options->sampler.follows_memory = true;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
        .options =
                (const struct argp_option[]){
                        {"dir", KEY_DIR, "DIR", 0, "Keep the history here (default: " DEFAULT_DIRECTORY ")",
                         0},
                        {"why", KEY_WHY, NULL, 0,
                         "Keep what 'pyebpf why' does: waits, requests, limits and endings. Any --mode but "
                         "wall turns that off",
                         0},
                        {"interval", KEY_INTERVAL, "SECONDS", 0, "The length of a capture (default: 60)", 0},
                        {"keep-size", KEY_KEEP_SIZE, "SIZE", 0,
                         "Remove the oldest captures beyond this size (default: 1G)", 0},
                        {"keep-time", KEY_KEEP_TIME, "TIME", 0, "Remove those older than this (default: 7d)",
                         0},
                        {"metrics", KEY_METRICS, "FILE", 0,
                         "Write Prometheus counters here (default: DIR/pyebpf.prom)", 0},
                        {0},
                },
        .parser = parse,
        .doc = "Sample all the time, by default every Python process at 19 Hz, and keep a history. Nothing "
               "is "
               "sent unless a URL is given.\v"
               "Examples:\n"
               "  sudo pyebpf agent --why\n"
               "  sudo pyebpf report " DEFAULT_DIRECTORY " --since 03:00 --until 03:10\n"
               "  sudo pyebpf agent --pyroscope http://localhost:4040 --label env=prod",
        .children = (const struct argp_child[]){{&delivery_argp, 0, "Sending:", 1},
                                                {&target_argp, 0, "Targets:", 2},
                                                {&rate_argp, 0, "Sampling:", 3},
                                                {0}},
};

int command_agent(int argc, char **argv)
{
	struct agent_options options = {
	        .history = {.directory = DEFAULT_DIRECTORY,
	                    .keep_bytes = 1ULL << 30,
	                    .keep_time = NS_PER_S * 86400 * 7},
	        .delivery.timeout = 30 * NS_PER_S,
	        .sampler.memory_limit = 256U << 20,
	        .interval = 60 * NS_PER_S,
	};
	struct error error;

	help_parse(&argp, (struct help_plan){.usual = "why dir keep-time pyroscope"}, argc, argv, 0,
	           &options);
	if (options.interval > RISKY_INTERVAL &&
	    (options.delivery.urls[PROTOCOL_PYROSCOPE] || options.delivery.urls[PROTOCOL_OTLP]))
		notice("warning: by default Pyroscope refuses a capture that began over an hour ago; shorten "
		       "--interval, or raise its -validation.reject-older-than");
	/* If our parent left it ignored, the senders could not wait for curl. */
	signal(SIGCHLD, SIG_DFL);

	SCOPED(fd_release) int signals = signals_open();
	int result = agent_run(&options, signals, &error);

	label_vec_free(&options.delivery.labels);
	vec_free(&options.sampler.selection.pids);
	return command_status(result, &error);
}
