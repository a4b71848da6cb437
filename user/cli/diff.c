#include <math.h>

#include "base/text.h"
#include "cli/help.h"
#include "cli/range_args.h"
#include "cli/view_args.h"
#include "page/html.h"
#include "reading/marks.h"
#include "report/report.h"

#define DEFAULT_ROWS 20

enum {
	KEY_JSON = 0x100,
	KEY_FAIL_ABOVE,
	KEY_NORMALIZE,
	KEY_BEFORE_SINCE,
	KEY_BEFORE_UNTIL,
	KEY_SORT,
	KEY_VERSUS,
};

enum diff_format {
	DIFF_TABLE,
	DIFF_JSON,
	DIFF_HTML,
};

struct diff_args {
	VEC(const char *) paths;
	size_t first_after; /* In `paths`; 0 until --versus. */
	struct inputs sides[2];
	bool by_total;
	const char *output;
	int format;        /* Negative until it is chosen. */
	double fail_above; /* Negative if there is no limit. */
	size_t limit;
	struct diff_options diff;
	struct filter filter;
	struct range_words before_range;
	struct filter before_filter;
};

static double option_percent(const struct argp_state *state, const char *value)
{
	char *end;
	double percent = strtod(value, &end);

	if (end == value || end != value + strspn(value, "0123456789.") || (*end && strcmp(end, "%") != 0))
		usage_error(state, "--fail-above takes a percentage such as 5 or 0.5, not '%s'", value);
	return percent;
}

static enum diff_format format_for(const struct argp_state *state, const char *path)
{
	const struct format *format = path ? format_for_path(path) : NULL;

	if (format && format != &format_html)
		usage_error(state, "diff writes a table, JSON or HTML, and %s names %s; end it in .html",
		            path, format->name);
	return format ? DIFF_HTML : path && text_has_suffix(path, ".json") ? DIFF_JSON : DIFF_TABLE;
}

static void divide_paths(const struct argp_state *state, struct diff_args *args)
{
	bool has_range = range_of_baseline(state, args->before_range, &args->filter, &args->before_filter);
	size_t count = args->paths.len;

	if (!args->first_after && count > 2)
		usage_error(state,
		            "'%s' is one capture too many; name the output with -o, or put --versus between "
		            "several",
		            args->paths.items[2]);

	size_t split = args->first_after ? args->first_after : 1;

	if (split >= count && !(has_range && count == 1))
		usage_error(
		        state,
		        "diff needs two captures, the earlier one first, or a directory and --before-since");
	args->sides[0] = (struct inputs){args->paths.items, .count = split};
	args->sides[1] = split < count ? (struct inputs){args->paths.items + split, .count = count - split}
	                               : args->sides[0];
	option_check_inputs(state, args->sides[0]);
	option_check_inputs(state, args->sides[1]);
	if (strcmp(args->sides[0].paths[0], "-") == 0 && strcmp(args->sides[1].paths[0], "-") == 0)
		usage_error(state, "standard input can be read only once; name a file for the other capture");
}

static error_t parse(int key, char *value, struct argp_state *state)
{
	static const char *const formats[] = {
	        [DIFF_TABLE] = "table", [DIFF_JSON] = "json", [DIFF_HTML] = "html", NULL};
	static const char *const scalings[] = {
	        [SCALE_AUTO] = "auto", [SCALE_TOTAL] = "total", [SCALE_NONE] = "none", NULL};
	struct diff_args *args = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &args->diff.view;
		state->child_inputs[1] = &args->filter;
		return 0;
	case 'f':
		args->format = option_choice(state, "--format", value, formats);
		return 0;
	case KEY_JSON:
		args->format = DIFF_JSON;
		return 0;
	case 'o':
		args->output = value;
		return 0;
	case 'n':
		args->limit = option_rows(state, value);
		return 0;
	case KEY_FAIL_ABOVE:
		args->fail_above = option_percent(state, value);
		return 0;
	case KEY_NORMALIZE:
		args->diff.scaling = option_choice(state, "--normalize", value, scalings);
		return 0;
	case KEY_BEFORE_SINCE:
	case KEY_BEFORE_UNTIL:
		*(key == KEY_BEFORE_SINCE ? &args->before_range.since : &args->before_range.until) = value;
		return 0;
	case KEY_SORT:
		args->by_total =
		        option_choice(state, "--sort", value, (const char *[]){"self", "total", NULL});
		return 0;
	case KEY_VERSUS:
		if (args->first_after || !args->paths.len)
			usage_error(state,
			            "--versus goes once between the earlier captures and the later ones");
		args->first_after = args->paths.len;
		return 0;
	case ARGP_KEY_ARG:
		vec_push(&args->paths, value);
		return 0;
	case ARGP_KEY_END:
		divide_paths(state, args);
		if (args->diff.view.thread_roots)
			usage_error(state, "threads cannot be matched between recordings; choose one with "
			                   "--thread NAME");
		if (args->format < 0)
			args->format = format_for(state, args->output);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
        .options =
                (const struct argp_option[]){
                        {"format", 'f', "FORMAT", 0,
                         "table, json or html (default: from the name given to -o, else table)", 0},
                        {"json", KEY_JSON, NULL, 0, "The same as -f json", 0},
                        {"output", 'o', "FILE", 0, "Write here, not to standard output", 0},
                        {"rows", 'n', "COUNT", 0, "Rows in a table (default: 20; 0 is all)", 0},
                        {"fail-above", KEY_FAIL_ABOVE, "PERCENT", 0,
                         "Exit with status 3 if a function slowed, beyond noise, by more than this much of "
                         "BEFORE's whole time",
                         0},
                        {"normalize", KEY_NORMALIZE, "HOW", 0,
                         "auto (the default: unchanged functions take the same time), total (compare shares) "
                         "or none (both did the same work)",
                         0},
                        {"sort", KEY_SORT, "TIME", 0, "self (the default) or total", 0},
                        {"versus", KEY_VERSUS, NULL, 0, "Ends the earlier captures, if a side has several",
                         0},
                        {"before-since", KEY_BEFORE_SINCE, "TIME", 0,
                         "Give BEFORE a range of its own, from this time", 0},
                        {"before-until", KEY_BEFORE_UNTIL, "TIME", 0,
                         "The end of that range (default: --since)", 0},
                        {0},
                },
        .parser = parse,
        .args_doc = "BEFORE AFTER\nBEFORE... --versus AFTER...\nDIR --before-since TIME --since TIME",
        .doc = "Say what got slower or faster between two captures.\v"
               "Examples:\n"
               "  pyebpf diff pyebpf.data.old pyebpf.data\n"
               "  pyebpf diff main.data branch.data --fail-above 5 -o diff.html",
        .children = view_and_filter_argp,
};

static int load(struct reading *reading, struct sequence *sequence, struct inputs inputs,
                const struct filter *filter, const struct view_options *view, struct error *error)
{
	int result = sequence_load(sequence, reading, inputs,
	                           (struct policy){*filter, *view, .counts_faults = true, .keeps_bins = true},
	                           error);

	if (result || reading->weight)
		return result;
	return FAIL(error, ENODATA, "%s has no samples to compare; %s", inputs.paths[0],
	            reading->idle.weight
	                    ? "its threads were all idle, so add --show-idle or record under load"
	            : reading->dataset->filtered_out ? "use filters that suit both captures"
	                                             : "record while the program is busy");
}

static int check_alike(const struct diff_args *args, const struct reading *before,
                       const struct reading *after, struct error *error)
{
	const char *paths[] = {args->sides[0].paths[0], args->sides[1].paths[0]};

	if (strcmp(before->profile->info.shown.name, after->profile->info.shown.name) != 0)
		return FAIL(error, EINVAL,
		            "%s and %s show different events; choose one that both have with --event",
		            paths[0], paths[1]);
	if (before->measure->is_time != after->measure->is_time)
		return FAIL(error, EINVAL,
		            "%s is %s, which has no rate to compare with a capture's; convert the other with "
		            "'pyebpf export -f folded'",
		            paths[before->measure->is_time],
		            (before->measure->is_time ? after : before)->dataset->text_format);
	if (before->profile->info.mode != after->profile->info.mode)
		return FAIL(error, EINVAL,
		            "%s %s %s mode and %s in %s mode; choose one with --mode if either is wall, or "
		            "record both with one --mode",
		            paths[0],
		            before->dataset->lacks_mode ? "does not name its mode, and is read in"
		                                        : "was recorded in",
		            profile_mode(before->profile)->name, paths[1],
		            profile_mode(after->profile)->name);
	return 0;
}

static void write_diff(const struct diff_args *args, struct diff *diff, const found_vec *findings, FILE *out)
{
	SCOPED(sheet_free) struct sheet sheet = {.width = sheet_width_of(out)};

	if (args->format == DIFF_HTML)
		html_write_diff(diff, findings, out);
	else if (args->format == DIFF_JSON)
		report_diff_json(out, diff, findings);
	else
		report_diff(&sheet, diff, findings, args->limit, args->by_total);
	sheet_print(&sheet, out);
}

static int compare(const struct diff_args *args, const struct reading *before, const struct reading *after,
                   const struct sequence *of_after, struct output *output)
{
	SCOPED(findings_free) found_vec findings;
	SCOPED(diff_free) struct diff diff;
	const struct diff_change *change;
	struct error error;

	findings_init(&findings, after, of_after);
	diff_init(&diff, before, after, args->diff);
	marks_warn((const struct profile *[]){before->profile, after->profile, NULL}, &args->diff.view);
	write_diff(args, &diff, &findings, output->file);

	int status = command_status(output_publish(output, false, &error), &error);
	const struct diff_row *worst =
	        args->fail_above < 0 ? NULL : diff_leader(&diff, VERDICT_SLOWER, args->fail_above, &change);

	if (status == EXIT_OK && !worst && args->fail_above > 0 && diff_resolution(&diff) > args->fail_above)
		notice("warning: with so few samples a slowdown of %.0f%% could pass for noise, and the "
		       "limit is %g%%; "
		       "record for longer, or with a higher -F",
		       ceil(diff_resolution(&diff)), args->fail_above);
	if (status != EXIT_OK || !worst)
		return status;

	SCOPED(mem_release) char *regression = diff_describe_leader(&diff, worst, change);

	notice("%s, and the limit is %g%%", regression, args->fail_above);
	return EXIT_REGRESSION;
}

int command_diff(int argc, char **argv)
{
	struct diff_args args = {.format = -1, .fail_above = -1, .limit = DEFAULT_ROWS};
	SCOPED(output_close) struct output output = {0};
	SCOPED(reading_free) struct reading before = {0};
	SCOPED(reading_free) struct reading after = {0};
	SCOPED(sequence_free) struct sequence sequence = {0};
	struct error error;

	help_parse(&argp, (struct help_plan){"output fail-above before-since since", "threads"}, argc, argv,
	           ARGP_IN_ORDER, &args);

	int result = output_open(&output, args.output, &error);

	result = result ? result
	                : dataset_spare_input((struct inputs){args.paths.items, .count = args.paths.len},
	                                      &output, &error);
	result = result ? result
	                : load(&before, &sequence, args.sides[0], &args.before_filter, &args.diff.view,
	                       &error);
	sequence_free(&sequence);
	result = result ? result
	                : load(&after, &sequence, args.sides[1], &args.filter, &args.diff.view, &error);
	result = result ? result : check_alike(&args, &before, &after, &error);

	int status =
	        result ? command_status(result, &error) : compare(&args, &before, &after, &sequence, &output);

	vec_free(&args.filter.pids);
	vec_free(&args.paths);
	return status;
}
