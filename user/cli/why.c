#include "base/signals.h"
#include "capture/capture.h"
#include "cli/help.h"
#include "cli/recording.h"
#include "cli/sampler_args.h"
#include "cli/source_words.h"
#include "cli/view_args.h"
#include "heap/series.h"
#include "heap/view.h"
#include "kernel/breakpoints.h"
#include "reading/marks.h"
#include "report/report.h"

#define USUAL_DURATION (10 * NS_PER_S)
#define TIME_FOR_HEAP (3 * NS_PER_S)

enum {
	KEY_JSON = 0x400,
};

struct why_args {
	struct recording_plan plan;
	bool json;
};

/* Where debug registers are not safe or not there, the rest must still work. */
static void add_exceptions(struct event_list *events)
{
	struct event_list with = *events;
	struct error ignored;

	if (!event_list_add(&with, STREAM_EXCEPTIONS, &ignored) && !breakpoints_check(&with, &ignored))
		*events = with;
}

static void finish_plan(struct argp_state *state, struct recording_plan *plan)
{
	struct sampler_options *sampler = &plan->sampler;

	sampler->selection.host_wide |= !plan->command && !sampler->selection.pids.len;
	sampler_args_explain(state, sampler);
	add_exceptions(&sampler->events);
	sampler_args_finish(state, sampler, plan->command, RECORDING_HZ);
	sampler->is_read_later = sampler->follows_memory = true;
	plan->duration = plan->duration || plan->command ? plan->duration : USUAL_DURATION;
}

static error_t parse(int key, char *value, struct argp_state *state)
{
	struct why_args *args = state->input;
	struct recording_plan *plan = &args->plan;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = state->child_inputs[1] = &plan->sampler;
		state->child_inputs[2] = &plan->view;
		return 0;
	case 'd':
		plan->duration = option_duration(state, "-d", value);
		return 0;
	case 'o':
		if (strcmp(value, "-") == 0 || format_for_path(value))
			usage_error(state,
			            "-o names the capture, such as slow.data, and not '%s'; 'pyebpf export' "
			            "converts it",
			            value);
		plan->output = value;
		return 0;
	case KEY_JSON:
		args->json = true;
		return 0;
	case ARGP_KEY_ARG:
		plan->command = sampler_args_take_target(state, value, &plan->sampler);
		return 0;
	case ARGP_KEY_END:
		finish_plan(state, plan);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
        .options =
                (const struct argp_option[]){
                        {"duration", 'd', "SECONDS", 0,
                         "Record for this long (default: 10, or the command's life)", 0},
                        {"output", 'o', "FILE", 0,
                         "Where to keep the capture (default: " CAPTURE_DEFAULT_PATH ")", 0},
                        {"json", KEY_JSON, NULL, 0, "Print what 'pyebpf report --json' does", 0},
                        {0},
                },
        .parser = parse,
        .args_doc = "[-p PID[,PID...]]\n-- COMMAND...",
        .doc = "Say what is wrong, and in which line. Without a target it looks at every Python process.\v"
               "Examples:\n"
               "  sudo pyebpf why\n"
               "  sudo pyebpf why -p 1234 -d 30\n"
               "  sudo pyebpf why -- python3 job.py",
        .children = (const struct argp_child[]){{&target_argp, 0, "Targets:", 1},
                                                {&rate_argp, 0, "Sampling:", 2},
                                                {&view_argp, 0, "Stacks:", 3},
                                                {0}},
};

static enum footprint_kind what_grows(const struct found *finding)
{
	return strcmp(finding->kind, FINDING_DESCRIPTORS) == 0 ? FOOTPRINT_DESCRIPTORS
	       : strcmp(finding->kind, FINDING_THREADS) == 0   ? FOOTPRINT_THREADS
	                                                       : FOOTPRINT_RSS;
}

/* Adds what grows, and by which line, to each such finding about the process. */
static void look_at_heap(found_vec *findings, u32 pid, struct profile *profile, struct py_version version)
{
	SCOPED(holders_free) struct holders holders = {0};
	SCOPED(heap_reader_close) struct heap_reader reader;
	SCOPED(series_free) struct series series = {.count = 1};
	struct adders adders = {0};
	struct error error;

	if (heap_reader_open(&reader, pid, version, &error) ||
	    heap_reader_read(&reader, series.readings, &error)) {
		notice("warning: the heap was not read: %s", error.text);
		return;
	}
	series_read_on(&series, &reader, &adders, TIME_FOR_HEAP);
	if (series.count < FEWEST_READINGS) {
		notice("warning: the heap was read too few times to say what grows");
		vec_free(&adders.lines);
		return;
	}
	series_judge(&series, &reader, &holders, &adders);
	vec_for(finding, findings) {
		if (finding->rank != RANK_GROWTH || finding->pid != pid)
			continue;

		u32 line = 0;
		SCOPED(mem_release)
		char *cause =
		        heap_describe_growth(&(struct heap_view){&reader, &series, &holders, &adders, 1},
		                             what_grows(finding), &line);
		const struct profile_frame *frame = &reader.profile.frames.items[line];
		const char *name = profile_string(&reader.profile, frame->name);
		const char *file = profile_string(&reader.profile, frame->file);

		text_append(&finding->text, " %s", cause);
		if (line)
			finding->line = profile_add_frame(
			        profile, (struct profile_frame){.kind = FRAME_PYTHON,
			                                        .name = profile_add_string(profile, name),
			                                        .file = profile_add_string(profile, file),
			                                        .line = frame->line});
	}
	vec_free(&adders.lines);
}

static void answer(const struct why_args *args, const struct reading *reading,
                   const struct sequence *sequence, const char *source, FILE *out)
{
	SCOPED(findings_free) found_vec findings;
	SCOPED(sheet_free) struct sheet sheet = {.width = sheet_width_of(out)};
	SCOPED(reading_free) struct reading recorded = {0};
	SCOPED(stats_free) struct stats stats;
	struct report_options options = {.findings = &findings, .source = source, .is_for_why = true};

	findings_init(&findings, reading, sequence);
	vec_for(finding, &findings) {
		if (finding->rank != RANK_GROWTH || !finding->is_live || signals_pending())
			continue;
		look_at_heap(&findings, finding->pid, reading->profile, args->plan.sampler.python_version);
		break;
	}
	if (args->json)
		reading_vary(&recorded, reading, &reading->view, FOR_PROGRAMS);
	stats_init(&stats, args->json ? &recorded : reading,
	           (struct stats_options){.frames = reading->view.frames});
	if (args->json)
		report_json(out, reading, sequence, &stats, NULL, &options);
	else
		report_overview(&sheet, &stats, sequence, &options);
	sheet_print(&sheet, out);
}

static int conclude(void *context, const char *path, struct error *error)
{
	const struct why_args *args = context;
	struct inputs inputs = {&path, .count = 1};
	struct policy policy = {.view = args->plan.view};
	SCOPED(mem_release) char *source = source_words(inputs, &policy);
	SCOPED(output_close) struct output output = {0};
	SCOPED(reading_free) struct reading reading = {0};
	SCOPED(sequence_free) struct sequence sequence = {0};
	int result = output_open(&output, NULL, error);

	result = result ? result : sequence_load(&sequence, &reading, inputs, policy, error);
	if (result)
		return result;
	marks_warn((const struct profile *[]){reading.profile, NULL}, &policy.view);
	answer(args, &reading, &sequence, source, output.file);
	return output_publish(&output, false, error);
}

int command_why(int argc, char **argv)
{
	struct why_args args = {.plan = {.conclude = conclude, .context = &args}};

	help_parse(&argp,
	           (struct help_plan){"pid duration output mine",
	                              "async classes requests wakers mode event threads native-lines "
	                              "granularity frames pools show-idle"},
	           argc, argv, ARGP_IN_ORDER, &args);
	return recording_run(&args.plan);
}
