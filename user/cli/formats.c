#include "cli/formats.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/text.h"
#include "page/html.h"
#include "reading/marks.h"
#include "tables/describe.h"

const struct format format_html = {.name = "html", .suffixes = {".html", ".htm"}};

static const struct format *const formats[] = {&format_html,        &format_svg,     &format_pprof,
                                               &format_speedscope,  &format_firefox, &format_folded,
                                               &format_perf_script, &format_perfetto};

const struct format *format_named(const char *name)
{
	for (size_t i = 0; i < COUNT(formats); i++)
		if (strcmp(formats[i]->name, name) == 0)
			return formats[i];
	return NULL;
}

const struct format *format_for_path(const char *path)
{
	for (size_t i = 0; i < COUNT(formats); i++)
		for (size_t s = 0; s < COUNT(formats[i]->suffixes) && formats[i]->suffixes[s]; s++)
			if (text_has_suffix(path, formats[i]->suffixes[s]))
				return formats[i];
	return NULL;
}

char *format_names(void)
{
	char *names = mem_string(formats[0]->name);

	for (size_t i = 1; i < COUNT(formats); i++)
		text_append(&names, ", %s", formats[i]->name);
	return names;
}

static int check_fit(const struct format *format, const struct reading *reading, const char *path,
                     struct error *error)
{
	if (reading->dataset->text_format && format->needs_samples)
		return FAIL(
		        error, EINVAL,
		        "%s is %s, which has no times, and %s needs them; choose html, svg, pprof or folded",
		        path, reading->dataset->text_format, format->name);
	if (reading->measure->is_event && format->needs_time)
		return FAIL(error, EINVAL,
		            "%s draws time, and %s is a count; choose firefox or speedscope, or --event "
		            "cpu-clock",
		            format->name, reading->profile->info.shown.name);
	if (reading->measure == &measure_samples && format->is_binary)
		notice("warning: %s has no rate, so the times in this %s assume 100 Hz",
		       reading->dataset->text_format, format->name);
	if (reading->dataset->text_format && format == &format_folded && reading->measure->is_weight &&
	    (reading->dataset->lacks_states || reading->measure->is_event))
		notice("warning: folded text has no unit; these numbers are %s, and a reader will take them "
		       "for samples",
		       reading->measure->is_time ? "microseconds" : reading->measure->unit);
	if (reading->dataset->awaited.totals.len && format->write)
		notice("%s shows threads, so the waiting of tasks is left out; --awaiting shows that instead",
		       format->name);
	return 0;
}

static void warn(const struct reading *reading, bool of_counters)
{
	SCOPED(text_vec_free) text_vec warnings = {0};
	u64 passed_over = reading->dataset->count + reading->dataset->filtered_out;

	marks_warn((const struct profile *[]){reading->profile, NULL}, &reading->view);
	if (!reading->count && !reading->idle.weight && passed_over)
		notice("warning: none of the %" PRIu64 " samples passes the filters", passed_over);
	/* Most formats have no place for them. */
	if (of_counters)
		describe_warnings(reading, &warnings);
	vec_for(warning, &warnings)
		notice("warning: %s", *warning);
}

int format_export(const struct format *format, struct inputs inputs, struct policy policy,
                  bool warns_of_counters, struct output *output, struct error *error)
{
	SCOPED(reading_free) struct reading reading = {0};
	SCOPED(sequence_free) struct sequence sequence = {0};
	SCOPED(inputs_release) struct inputs kept = inputs;

	if (format->is_binary && isatty(fileno(output->file)))
		return FAIL(error, EINVAL, "%s is binary, and %s is a terminal; name a file with -o",
		            format->name, output->path);
	policy.audience = format->audience;
	policy.keeps_samples = format->needs_samples;
	policy.keeps_bins = policy.keeps_latency = !format->write;

	int result = dataset_spare_input(inputs, output, error);

	if (!result && !format->write)
		result = inputs_keep(&kept, error);
	if (!result)
		result = format->write ? reading_load(&reading, inputs, &policy, error)
		                       : sequence_load(&sequence, &reading, kept, policy, error);
	result = result ? result : check_fit(format, &reading, inputs.paths[0], error);
	if (result)
		return result;
	warn(&reading, warns_of_counters);
	policy.view.process_roots = reading_has_several_processes(&reading);
	if (format->write)
		format->write(&reading, policy.view, output->file);
	else
		html_write(&reading, &sequence, kept, policy, output->file);
	return output_publish(output, false, error);
}
