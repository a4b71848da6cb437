#include "export/format.h"

#include <inttypes.h>
#include <unistd.h>

#include "analysis/describe.h"
#include "analysis/load.h"
#include "analysis/native_lines.h"
#include "analysis/reading.h"
#include "base/text.h"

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

int format_export(const struct format *format, struct inputs inputs, const struct filter *filter,
                  struct view_options options, struct output *output, text_vec *warnings, struct error *error)
{
	SCOPED(dataset_free) struct dataset dataset;

	dataset_init(&dataset, filter, format->needs_samples);
	reading_aim(&dataset.lens, &options, format->is_for_people);
	/* A thread's timeline has no room for tasks that wait side by side. */
	if (dataset.lens.awaiting == AWAITING_APART && !format->needs_samples)
		dataset.lens.awaiting = AWAITING_TOO;
	dataset.lens.prefers_bytes = format == &format_html;
	dataset.keeps_bins = format->needs_bins;
	if (format->is_binary && isatty(fileno(output->file)))
		return FAIL(error, EINVAL, "%s is binary, and %s is a terminal; name a file with -o",
		            format->name, output->path);

	int result = dataset_spare_input(inputs, output, error);

	result = result ? result : dataset_load(&dataset, inputs, error);
	if (result)
		return result;
	if (dataset.is_folded && format->needs_samples)
		return FAIL(error, EINVAL,
		            "%s is folded text, which has no times, and %s needs them; choose html, svg, "
		            "pprof or folded",
		            inputs.paths[0], format->name);
	if (dataset_counts(&dataset) && format == &format_perfetto)
		return FAIL(error, EINVAL,
		            "perfetto draws time, and %s is a count; choose firefox or speedscope, or "
		            "--event cpu-clock",
		            dataset.profile.info.shown.name);
	if (dataset.is_folded && !dataset_knows_time(&dataset) && format->is_binary)
		notice("warning: folded text has no rate, so the times in this %s assume 100 Hz",
		       format->name);
	if (dataset.awaited.len)
		notice("%s shows threads, so the waiting of tasks is left out; --awaiting shows that instead",
		       format->name);
	if (warnings)
		describe_warnings(&dataset, warnings);
	if (options.native_lines)
		native_lines_add(&dataset);
	reading_select(&dataset, &options);
	reading_warn((const struct profile *[]){&dataset.profile, NULL}, &options);
	if (!dataset.count && dataset.filtered_out)
		notice("warning: none of the %" PRIu64 " samples passes the filters", dataset.filtered_out);
	if (format->is_for_people)
		reading_simplify(&dataset, &options);
	options.process_roots = dataset_has_several_processes(&dataset);
	format->write(&dataset, options, output->file);
	return output_publish(output, false, error);
}
