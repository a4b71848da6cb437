#include "capture/capture.h"
#include "cli/help.h"
#include "cli/source_words.h"
#include "cli/view_args.h"
#include "reading/marks.h"
#include "report/stall_list.h"
#include "report/tables.h"

/* A short NAME may match half the program. */
#define MOST_MATCHES 5

enum {
	KEY_LINES = 0x100,
	KEY_CALLERS,
	KEY_ANNOTATE,
	KEY_SOURCE_DIR,
	KEY_SORT,
	KEY_JSON,
	KEY_STALLS,
	KEY_TABLE,
};

struct report_args {
	struct inputs inputs;
	const char *output;
	bool json;
	bool stalls;
	bool sorts;
	struct report_options report;
	struct policy policy;
};

static void add_tables(const struct argp_state *state, const char *value, struct report_options *options)
{
	SCOPED(mem_release) char *copy = mem_string(value);

	options->has_only_tables = true;
	for (char *rest = copy; rest;) {
		const char *name = strsep(&rest, ",");
		int table = option_choice(state, "--table", name + strspn(name, " "), report_table_names);

		options->tables |= table == TABLE_COUNT ? (1U << TABLE_COUNT) - 1 : 1U << table;
	}
}

/* An option that is about a table brings that up. */
static void imply_tables(struct report_args *args)
{
	const struct view_options *view = &args->policy.view;

	if (args->report.has_only_tables)
		return;
	args->report.tables = (u32)view->thread_roots << TABLE_THREADS | (u32)args->sorts << TABLE_FUNCTIONS |
	                      (u32)(args->sorts || view->native_lines || view->frames == FRAMES_ALL)
	                              << TABLE_NATIVE;
}

static error_t parse(int key, char *value, struct argp_state *state)
{
	struct report_args *args = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &args->policy.view;
		state->child_inputs[1] = &args->policy.filter;
		return 0;
	case KEY_LINES:
		args->policy.view.granularity = BY_LINE;
		return 0;
	case KEY_CALLERS:
	case KEY_ANNOTATE:
		if (args->report.callers || args->report.annotate)
			usage_error(state, "give --callers or --annotate once, with one name");
		*(key == KEY_CALLERS ? &args->report.callers : &args->report.annotate) = value;
		return 0;
	case KEY_SOURCE_DIR:
		args->report.source_dir = value;
		return 0;
	case KEY_TABLE:
		add_tables(state, value, &args->report);
		return 0;
	case KEY_SORT:
		args->sorts = true;
		args->report.by_total =
		        option_choice(state, "--sort", value, (const char *[]){"self", "total", NULL});
		return 0;
	case 'n':
		args->report.limit = option_rows(state, value);
		return 0;
	case KEY_STALLS:
		args->stalls = true;
		return 0;
	case ARGP_KEY_END:
		if (args->stalls && (args->report.callers || args->report.annotate))
			usage_error(state, "--stalls is a view of its own; narrow it with --focus NAME");
		if (args->report.has_only_tables &&
		    (args->stalls || args->report.callers || args->report.annotate))
			usage_error(state, "--table, --stalls, --callers and --annotate are views of their "
			                   "own; give one");
		imply_tables(args);
		return 0;
	case KEY_JSON:
		args->json = true;
		return 0;
	case 'o':
		args->output = value;
		return 0;
	case ARGP_KEY_ARGS:
	case ARGP_KEY_NO_ARGS:
		args->inputs = option_inputs(state);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
        .options =
                (const struct argp_option[]){
                        {"table", KEY_TABLE, "NAME[,NAME...]", 0,
                         "Print these tables, or all; the first screen ends with their names", 0},
                        {"lines", KEY_LINES, NULL, 0, "List lines, not functions", 0},
                        {"callers", KEY_CALLERS, "NAME", 0, "Show what calls this function", 0},
                        {"annotate", KEY_ANNOTATE, "NAME", 0,
                         "Show the source of this function or file, with each line's time", 0},
                        {"stalls", KEY_STALLS, NULL, 0,
                         "List the longest blocks, garbage collections and stalls of event loops", 0},
                        {"source-dir", KEY_SOURCE_DIR, "DIR", 0, "Look for that source under DIR first", 0},
                        {"sort", KEY_SORT, "TIME", 0, "self (the default) or total", 0},
                        {"rows", 'n', "COUNT", 0,
                         "Rows in a table (default: as fit a screen, or 15; 0 is all)", 0},
                        {"json", KEY_JSON, NULL, 0, "Write every function and line as JSON", 0},
                        {"output", 'o', "FILE", 0, "Write here, not to standard output", 0},
                        {0},
                },
        .parser = parse,
        .args_doc = "[FILE...]",
        .doc = "Say what was wrong in a capture (default: " CAPTURE_DEFAULT_PATH
               "), and where the time went.\v"
               "Several files are read as one. Each may be gzipped, folded text, or - for standard input. "
               "NAME is a function's name or a part of it, or FILE:NAME.\n\n"
               "Examples:\n"
               "  pyebpf report\n"
               "  pyebpf report --table requests,waits\n"
               "  pyebpf report --annotate Cart.total\n"
               "  pyebpf report night.data --pid 1234 --callers deflate",
        .children = view_and_filter_argp,
};

static void add_matches(struct sheet *sheet, const struct stats *stats, const stats_rows *found,
                        bool are_files, const struct report_options *options)
{
	for (size_t i = 0; i < MIN(found->len, MOST_MATCHES); i++) {
		if (i)
			sheet_new_line(sheet);
		if (options->callers)
			report_callers(sheet, stats, &found->items[i]);
		else
			(are_files ? report_annotate_file : report_annotate)(sheet, stats, &found->items[i],
			                                                     options->source_dir);
	}
	if (found->len > MOST_MATCHES) {
		sheet_new_line(sheet);
		sheet_paragraph(
		        sheet, STYLE_FAINT,
		        mem_format(are_files
		                           ? "(%zu more files match; give more of the path)"
		                           : "(%zu more functions match; give the whole name, or FILE:NAME)",
		                   found->len - MOST_MATCHES));
	}
}

static void keep_one_a_file(const struct profile *profile, stats_rows *functions)
{
	SCOPED(hashmap_free) struct hashmap files = HASHMAP(u32, bool);
	size_t kept = 0;

	vec_for(row, functions) {
		hashmap_put(&files, &profile->frames.items[row->frame].file);
		if (files.len > kept)
			functions->items[kept++] = *row;
	}
	functions->len = kept;
}

static int report(const struct report_args *args, const struct reading *for_people,
                  const struct sequence *sequence, FILE *out, struct error *error)
{
	const struct view_options *view = &for_people->view;
	const char *name = args->report.callers ? args->report.callers : args->report.annotate;
	SCOPED(sheet_free) struct sheet sheet = {.width = sheet_width_of(out)};
	SCOPED(reading_free) struct reading recorded = {0};
	SCOPED(stats_free) struct stats stats;
	const struct reading *reading = args->json ? &recorded : for_people;
	SCOPED(mem_release) char *source = source_words(args->inputs, &args->policy);
	SCOPED(findings_free) found_vec findings = {0};
	struct report_options options = args->report;
	stats_rows found = {0};

	marks_warn((const struct profile *[]){for_people->profile, NULL}, view);
	if (args->json || !(name || args->stalls))
		findings_init(&findings, for_people, sequence);
	options.findings = &findings;
	options.source = source;
	if (args->json)
		reading_vary(&recorded, for_people, view, FOR_PROGRAMS);
	if (args->report.callers)
		stats_init_around(&stats, reading, view->frames, name);
	else
		stats_init(&stats, reading,
		           (struct stats_options){.frames = name && view->frames != FRAMES_ALL
		                                                    ? FRAMES_MIXED
		                                                    : view->frames});

	bool are_files = args->report.annotate && stats_find_in_file(&stats, name, &found);

	if (name && !are_files)
		stats_find(&stats, name, &found);
	if (name && !found.len)
		return FAIL(error, ENOENT,
		            "no function%s like '%s' has samples in %s%s; 'pyebpf report --sort total -n 0' "
		            "lists those that do",
		            args->report.annotate ? " or file" : "", name, args->inputs.paths[0],
		            reading->awaited.len   ? " outside the waiting of tasks, which --awaiting reads"
		            : reading->idle.weight ? " outside idle threads, which --show-idle adds"
		                                   : "");
	if (are_files && !args->json)
		keep_one_a_file(reading->profile, &found);
	if (args->json)
		report_json(out, for_people, sequence, &stats, name ? &found : NULL, &options);
	else if (args->stalls)
		report_stalls(&sheet, reading, &sequence->stalls, options.limit ? options.limit : USUAL_ROWS);
	else if (name)
		add_matches(&sheet, &stats, &found, are_files, &args->report);
	else
		report_overview(&sheet, &stats, sequence, &options);
	sheet_print(&sheet, out);
	vec_free(&found);
	return 0;
}

int command_report(int argc, char **argv)
{
	struct report_args args = {0};
	SCOPED(output_close) struct output output = {0};
	SCOPED(reading_free) struct reading reading = {0};
	SCOPED(sequence_free) struct sequence sequence = {0};
	struct error error;

	help_parse(&argp, (struct help_plan){.usual = "table annotate callers since until json"}, argc, argv,
	           0, &args);
	args.policy.counts_faults = args.json;

	int result = output_open(&output, args.output, &error);

	result = result ? result : dataset_spare_input(args.inputs, &output, &error);
	result = result ? result : sequence_load(&sequence, &reading, args.inputs, args.policy, &error);
	result = result ? result : report(&args, &reading, &sequence, output.file, &error);
	result = result ? result : output_publish(&output, false, &error);
	vec_free(&args.policy.filter.pids);
	return command_status(result, &error);
}
