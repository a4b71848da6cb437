#include <math.h>

#include "analysis/load.h"
#include "analysis/native_lines.h"
#include "analysis/native_names.h"
#include "analysis/reading.h"
#include "base/text.h"
#include "cli/range_args.h"
#include "cli/view_args.h"
#include "export/page.h"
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
	args->sides[0] = (struct inputs){args->paths.items, split};
	args->sides[1] =
	        split < count ? (struct inputs){args->paths.items + split, count - split} : args->sides[0];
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

static int load(struct dataset *dataset, struct inputs inputs, const struct view_options *view,
                struct error *error)
{
	dataset->keeps_bins = true;

	int result = dataset_load(dataset, inputs, error);

	if (result)
		return result;
	if (view->native_lines)
		native_lines_add(dataset);
	return 0;
}

static int simplify(struct dataset *dataset, struct inputs inputs, const struct view_options *view,
                    struct error *error)
{
	reading_select(dataset, view);
	reading_simplify(dataset, view);
	if (dataset->weight)
		return 0;
	return FAIL(error, ENODATA, "%s has no samples to compare; %s", inputs.paths[0],
	            dataset->idle.count ? "its threads were all idle, so add --show-idle or record under load"
	            : dataset->filtered_out ? "use filters that suit both captures"
	                                    : "record while the program is busy");
}

static void write_diff(const struct diff_args *args, struct diff *diff, FILE *out)
{
	SCOPED(sheet_free) struct sheet sheet = {.width = sheet_width_of(out)};

	if (args->format == DIFF_HTML)
		page_write_diff(diff, out);
	else if (args->format == DIFF_JSON)
		report_diff_json(out, diff);
	else
		report_diff(&sheet, diff, args->limit, args->by_total);
	sheet_print(&sheet, out);
}

static int compare(const struct diff_args *args, struct dataset *before, struct dataset *after,
                   struct output *output)
{
	SCOPED(diff_free) struct diff diff;
	const struct diff_change *change;
	struct error error;

	diff_init(&diff, before, after, args->diff);
	reading_warn((const struct profile *[]){&before->profile, &after->profile, NULL}, &args->diff.view);
	write_diff(args, &diff, output->file);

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
	SCOPED(dataset_free) struct dataset before;
	SCOPED(dataset_free) struct dataset after;
	struct error error;

	argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &args);
	dataset_init(&before, &args.before_filter, false);
	dataset_init(&after, &args.filter, false);
	reading_aim(&before.lens, &args.diff.view, true);
	reading_aim(&after.lens, &args.diff.view, true);

	int result = output_open(&output, args.output, &error);

	if (!result)
		result = dataset_spare_input((struct inputs){args.paths.items, args.paths.len}, &output,
		                             &error);
	if (!result)
		result = load(&before, args.sides[0], &args.diff.view, &error);
	if (!result)
		result = load(&after, args.sides[1], &args.diff.view, &error);
	native_names_share(&before.profile, &after.profile);
	if (!result)
		result = simplify(&before, args.sides[0], &args.diff.view, &error);
	if (!result)
		result = simplify(&after, args.sides[1], &args.diff.view, &error);
	if (!result && strcmp(before.profile.info.shown.name, after.profile.info.shown.name) != 0)
		result = FAIL(&error, EINVAL,
		              "%s and %s show different events; choose one that both have with --event",
		              args.sides[0].paths[0], args.sides[1].paths[0]);
	if (!result && before.profile.info.mode != after.profile.info.mode)
		result = FAIL(&error, EINVAL,
		              "%s was recorded in %s mode and %s in %s mode; choose one with --mode if "
		              "either is wall, or record both with one --mode",
		              args.sides[0].paths[0], profile_mode(&before.profile)->name,
		              args.sides[1].paths[0], profile_mode(&after.profile)->name);
	if (!result && dataset_knows_time(&before) != dataset_knows_time(&after))
		result = FAIL(&error, EINVAL,
		              "%s is folded text, which has no rate to compare with a capture's; convert the "
		              "other with 'pyebpf export -f folded'",
		              args.sides[after.is_folded].paths[0]);

	int status = result ? command_status(result, &error) : compare(&args, &before, &after, &output);

	vec_free(&args.filter.pids);
	vec_free(&args.paths);
	return status;
}
