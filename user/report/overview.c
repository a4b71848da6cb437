#include "report/awaits.h"
#include "report/causes.h"
#include "report/hints.h"
#include "report/report.h"

#define FEW_SAMPLES 100

static void add_summary(struct sheet *sheet, const struct dataset *dataset, const struct owner_totals *owners)
{
	sheet_paragraph(sheet, STYLE_STRONG, describe_subject(dataset, owners));
	sheet_paragraph(sheet, STYLE_PLAIN, describe_recording(dataset));
	if (dataset->count)
		sheet_paragraph(sheet, STYLE_PLAIN, describe_load(dataset, owners));
	sheet_paragraph(sheet, STYLE_PLAIN, describe_left_out(dataset));
}

static void add_warnings(struct sheet *sheet, const struct dataset *dataset)
{
	SCOPED(text_vec_free) text_vec warnings = {0};

	describe_warnings(dataset, &warnings);
	if (dataset->count && dataset->count < FEW_SAMPLES && !dataset_is_weighed(dataset))
		vec_push(&warnings,
		         mem_string(
		                 "So few samples give rough shares; record for longer, or with a higher -F"));
	vec_for(warning, &warnings)
		sheet_paragraph(sheet, STYLE_WARNING, mem_string(*warning));
}

static const char *why_empty(const struct dataset *dataset)
{
	if (dataset->lens.awaiting == AWAITING_ONLY && !dataset->filtered_out)
		return "No task or greenlet was seen to wait. Record with --async --mode wall.";
	if (dataset->awaited.len)
		return "The threads themselves were idle; --show-idle shows them.";
	if (dataset->idle.count)
		return "Every thread was waiting for work. Record under load, or add --show-idle.";
	if (dataset->filtered_out)
		return "No sample passes the filters.";
	if (dataset_counts(dataset))
		return "The target had no such event.";
	if (profile_mode(&dataset->profile)->shows_holder)
		return "No thread waited for the GIL.";
	if (dataset->profile.info.mode == MODE_CPU)
		return "The target used no CPU time. To see what it waits for, record with --mode wall.";
	return "No thread was seen to wait.";
}

static void add_remainder(struct sheet *sheet, size_t count, size_t limit)
{
	if (count > limit)
		sheet_paragraph(sheet, STYLE_FAINT, mem_format("(%zu more; -n 0 lists all)", count - limit));
}

static void add_owners(struct sheet *sheet, const struct dataset *dataset, const owner_total_vec *entries,
                       bool as_threads, size_t limit)
{
	sheet_heading(sheet, as_threads ? "Threads" : "Processes");
	section_owners(sheet, dataset, entries, as_threads, limit);
	add_remainder(sheet, entries->len, limit);
}

static void add_functions(struct sheet *sheet, const struct stats *stats,
                          const struct report_options *options, bool python, const char *title)
{
	size_t limit = python ? options->limit : options->limit - options->limit / 3;
	stats_rows rows = {0};

	vec_for(row, options->view.granularity == BY_LINE ? &stats->lines : &stats->functions)
		if (row->is_python == python && (row->self || options->by_total))
			vec_push(&rows, *row);
	if (options->by_total)
		vec_sort(&rows, stats_by_total);

	size_t count = rows.len;

	rows.len = MIN(count, limit);
	if (count) {
		sheet_heading(sheet, title);
		(python ? section_python : section_native)(sheet, stats, &rows);
		add_remainder(sheet, count, limit);
	}
	vec_free(&rows);
}

/* Returns whether any time is charged to my code. */
static bool add_mine(struct sheet *sheet, const struct stats *stats, const struct mine *mine,
                     const struct report_options *options, const char *title)
{
	bool by_line = options->view.granularity == BY_LINE;
	size_t limit = options->limit - options->limit / 3;
	mine_rows rows = {0};

	vec_for(row, by_line ? &mine->lines : &mine->functions)
		if (row->value || options->by_total)
			vec_push(&rows, *row);
	if (options->by_total)
		vec_sort(&rows, mine_by_total);

	size_t count = rows.len;

	rows.len = MIN(count, limit);
	if (count && mine->outside.value)
		vec_push(&rows, mine->outside);
	if (count) {
		sheet_heading(sheet, title);
		section_mine(sheet, stats, &rows, by_line ? NULL : &mine->lines);
		add_remainder(sheet, count, limit);
	}
	vec_free(&rows);
	return count;
}

static void add_whose_time(struct sheet *sheet, const struct stats *stats,
                           const struct report_options *options)
{
	bool gil_wait = profile_mode(&stats->dataset->profile)->shows_holder;
	size_t limit = options->limit - options->limit / 2;
	SCOPED(mine_free) struct mine mine;

	mine_init(&mine, stats);
	if (!add_mine(sheet, stats, &mine, options,
	              gil_wait ? "My code that held the GIL, by the waiting it caused"
	                       : "My code (with the library, native and kernel code that it calls)")) {
		sheet_new_line(sheet);
		sheet_paragraph(sheet, STYLE_PLAIN, mem_string(SECTION_NOTHING_MINE));
	}
	add_warnings(sheet, stats->dataset);
	causes_add_tables(sheet, stats, options->causes, MAX(options->limit / 3, 1));
	sheet_heading(sheet, "Packages");
	section_packages(sheet, stats, &mine, limit);
	add_remainder(sheet, mine.packages.len, limit);
	sheet_paragraph(sheet, STYLE_PLAIN, section_costs(stats));
}

static void add_waiters(struct sheet *sheet, const struct stats *holders,
                        const struct report_options *options)
{
	SCOPED(stats_free) struct stats waiters;

	stats_init(&waiters, holders->dataset,
	           (struct stats_options){.frames = holders->options.frames, .side = BLAME_WAITER});

	SCOPED(mine_free) struct mine mine;

	mine_init(&mine, &waiters);
	add_mine(sheet, &waiters, &mine, options, "My code that waited for the GIL");
	add_functions(sheet, &waiters, options, true, "Python functions that waited for the GIL");
}

void report_overview(struct sheet *sheet, const struct stats *stats, const struct report_options *options)
{
	struct dataset *dataset = stats->dataset;
	bool gil_wait = profile_mode(&dataset->profile)->shows_holder;
	SCOPED(owner_totals_free) struct owner_totals owners;

	owner_totals_init(&owners, dataset);
	add_summary(sheet, dataset, &owners);
	report_awaits(sheet, dataset, &options->view, options->limit - options->limit / 3 * 2);
	if (!dataset->count) {
		add_warnings(sheet, dataset);
		sheet_heading(sheet, why_empty(dataset));
		report_memory(sheet, &options->causes->touches, options->limit);
		return;
	}
	add_whose_time(sheet, stats, options);
	if (!gil_wait)
		report_call_tree(sheet, dataset, options->view.frames);
	if (owners.processes.len > 1)
		add_owners(sheet, dataset, &owners.processes, false, options->limit - options->limit / 2);
	if (options->view.thread_roots)
		add_owners(sheet, dataset, &owners.threads, true, options->limit);
	add_functions(sheet, stats, options, true,
	              gil_wait
	                      ? "Python functions that held the GIL, by the waiting they caused"
	                      : "Python functions (self time includes the native and kernel code they call)");
	if (options->view.frames != FRAMES_PYTHON)
		add_functions(sheet, stats, options, false,
		              gil_wait ? "Native and kernel functions that held it"
		                       : "Native and kernel functions");
	hints_on_names(sheet, stats);
	if (gil_wait)
		add_waiters(sheet, stats, options);
	sheet_new_line(sheet);
	sheet_paragraph(sheet, STYLE_FAINT,
	                mem_string("More: --annotate NAME, --callers NAME, --focus NAME; 'pyebpf export -o "
	                           "flame.html'"));
}
