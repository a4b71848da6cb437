#include "cli/help.h"
#include "cli/sampler_args.h"
#include "heap/flame.h"
#include "heap/series.h"
#include "heap/view.h"

#define DEFAULT_ROWS 8

enum {
	KEY_JSON = 0x400,
	KEY_KEYS,
	KEY_PYTHON_VERSION,
};

struct heap_args {
	id_vec pids;
	u64 duration;
	size_t limit;
	const char *output;
	struct py_version python_version;
	bool json;
	bool shows_keys;
};

static error_t parse(int key, char *value, struct argp_state *state)
{
	struct heap_args *args = state->input;

	switch (key) {
	case 'p':
	case ARGP_KEY_ARG:
		option_pids(state, "-p", value, &args->pids);
		return 0;
	case 'd':
		args->duration = option_duration(state, "-d", value);
		return 0;
	case 'n':
		args->limit = option_uint(state, "-n", value, 0, SIZE_MAX);
		args->limit = args->limit ? args->limit : SIZE_MAX;
		return 0;
	case 'o':
		if (strcmp(value, "-") == 0)
			usage_error(state, "-o - would mix the capture with what is printed; name a file");
		args->output = value;
		return 0;
	case KEY_JSON:
		args->json = true;
		return 0;
	case KEY_KEYS:
		args->shows_keys = true;
		return 0;
	case KEY_PYTHON_VERSION:
		args->python_version = option_python_version(state, value);
		return 0;
	case ARGP_KEY_END:
		if (args->pids.len != 1)
			usage_error(state,
			            "a heap is one process's, and %zu are given; choose one with -p, from "
			            "'pyebpf ps'",
			            args->pids.len);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
        .options =
                (const struct argp_option[]){
                        {"pid", 'p', "PID", 0, "The process", 0},
                        {"duration", 'd', "TIME", 0, "Read it several times over so long, and say what grows",
                         0},
                        {"output", 'o', "FILE", 0, "Also write a capture, for report, diff and export", 0},
                        {"limit", 'n', "N", 0, "Rows in each table (default: 8; 0 is all)", 0},
                        {"keys", KEY_KEYS, NULL, 0, "Show the keys of small dicts, which may hold secrets",
                         0},
                        {"json", KEY_JSON, NULL, 0, "Print JSON", 0},
                        {"python-version", KEY_PYTHON_VERSION, "X.Y", 0, "Override the detected version", 0},
                        {0},
                },
        .parser = parse,
        .args_doc = "[-p] PID",
        .doc = "Say what holds a running process's memory, and which lines make it grow, without stopping "
               "it.\v"
               "Examples:\n"
               "  sudo pyebpf heap -p 1234\n"
               "  sudo pyebpf heap -p 1234 -d 30\n"
               "  sudo pyebpf heap -p 1234 -o monday.data",
};

static void warn_of_gaps(const struct census *census, u32 pid)
{
	if (census->is_cut)
		notice("warning: the heap of process %u has more references than its memory can hold, so it "
		       "was read only in part",
		       pid);
	if (!census->has_pools)
		notice("warning: process %u does not use Python's allocator, so objects that no root leads "
		       "to are left out; "
		       "PYTHONMALLOC chooses that",
		       pid);
}

int command_heap(int argc, char **argv)
{
	struct heap_args args = {.limit = DEFAULT_ROWS};
	SCOPED(output_close) struct output output = {0};
	SCOPED(output_close) struct output capture = {0};
	SCOPED(holders_free) struct holders holders = {0};
	SCOPED(heap_reader_close) struct heap_reader reader;
	SCOPED(series_free) struct series series = {.count = 1};
	struct adders adders = {0};
	struct error error;

	help_parse(&argp, (struct help_plan){.usual = "pid duration output"}, argc, argv, 0, &args);

	int result = heap_reader_open(&reader, args.pids.items[0], args.python_version, &error);

	reader.shows_keys = args.shows_keys;
	result = result ? result : output_open(&output, NULL, &error);
	result = result || !args.output ? result : output_open(&capture, args.output, &error);
	result = result ? result : heap_reader_read(&reader, series.readings, &error);
	if (!result) {
		if (args.duration)
			series_read_on(&series, &reader, &adders, args.duration);
		warn_of_gaps(&series.readings[series.count - 1], args.pids.items[0]);
		series_judge(&series, &reader, &holders, &adders);
		(args.json ? heap_print_json : heap_print)(
		        &(struct heap_view){&reader, &series, &holders, &adders, args.limit}, output.file);
		result = output_publish(&output, false, &error);
	}
	if (!result && args.output) {
		result = flame_write(&reader, &series.readings[series.count - 1], &capture, &error);
		result = result ? result : output_publish(&capture, true, &error);
	}
	vec_free(&adders.lines);
	vec_free(&args.pids);
	return command_status(result, &error);
}
