/* The page for one recording: every choice of frames, the threads, and a timeline. */
#include <limits.h>
#include <time.h>

#include "analysis/idle.h"
#include "analysis/reading.h"
#include "export/format.h"
#include "export/page.h"

/* A longer timeline reads better in times of day. */
#define LONGEST_IN_SECONDS (600 * NS_PER_S)
#define MOST_LEVELS 64

/* The local time's offset from UTC, in each bin where it changes: a history may span a change of the clocks.
 */
static void put_zones(yajl_gen json, u64 start, u64 duration, u64 width)
{
	long offset = LONG_MAX;

	json_put_array(json, "zones");
	for (u64 bin = 0; bin <= duration / width; bin++) {
		time_t at = (time_t)((start + bin * width) / NS_PER_S);
		struct tm local;

		if (!localtime_r(&at, &local) || local.tm_gmtoff == offset)
			continue;
		offset = local.tm_gmtoff;
		yajl_gen_map_open(json);
		json_put_real(json, "from", (double)(bin * width), 0);
		json_put_int(json, "offset", offset);
		yajl_gen_map_close(json);
	}
	yajl_gen_array_close(json);
}

static void add_timeline(struct page *page)
{
	struct dataset *dataset = page->dataset;
	u64 start = dataset_start(dataset);
	u64 duration = dataset_duration(dataset);
	time_cell_vec cells = {0};

	time_bins_start(&dataset->bins, start, dataset->profile.info.period);

	u64 lead = time_bins_list(&dataset->bins, start, duration, &cells);

	vec_for(cell, &cells)
		page_add_cell(page, cell->total, (u32)cell->bin, cell->value);
	vec_free(&cells);

	json_put_map(page->json, "timeline");
	json_put_int(page->json, "from", (s64)dataset->filter.from);
	json_put_int(page->json, "duration", (s64)duration);
	json_put_int(page->json, "binWidth", (s64)dataset->bins.width);
	json_put_int(page->json, "lead", (s64)lead);
	json_put_real(page->json, "started", (double)start / NS_PER_MS, 3);
	json_put_bool(page->json, "isKnown", !dataset->is_folded);
	json_put_bool(page->json, "byClock", dataset->is_history || duration > LONGEST_IN_SECONDS);
	put_zones(page->json, start, duration, dataset->bins.width);
	yajl_gen_map_close(page->json);
}

static void put_owners(struct page *page, const struct owner_totals *owners)
{
	const struct profile *profile = &page->dataset->profile;

	json_put_array(page->json, "processes");
	vec_for(entry, &owners->processes) {
		const struct profile_process *process = owner_process(profile, entry);
		SCOPED(mem_release) char *program = owner_process_name(profile, entry);
		SCOPED(mem_release) char *container = describe_container(profile, process);
		SCOPED(mem_release)
		char *name = mem_format("%u %s%s%s%s", process->pid, program, owner_role_suffix(entry),
		                        *container ? " in " : "", container);

		yajl_gen_map_open(page->json);
		json_put_int(page->json, "id", process->pid);
		json_put_string(page->json, "name", name);
		yajl_gen_map_close(page->json);
	}
	yajl_gen_array_close(page->json);
	json_put_array(page->json, "threads");
	vec_for(entry, &owners->threads) {
		u32 tid = profile->threads.items[entry->thread].tid;
		SCOPED(mem_release)
		char *name = mem_format("%u %s", tid, profile_thread_name(profile, entry->thread));

		yajl_gen_map_open(page->json);
		json_put_int(page->json, "id", tid);
		json_put_string(page->json, "name", name);
		json_put_int(page->json, "process", entry->process);
		yajl_gen_map_close(page->json);
	}
	yajl_gen_array_close(page->json);
}

/* The RSS of the processes with the highest peaks, as pairs of a time and bytes. */
static void put_memory(struct page *page)
{
	const struct dataset *dataset = page->dataset;
	const struct profile *profile = &dataset->profile;

	json_put_array(page->json, "memory");
	for (size_t i = 0; i < MIN(dataset->levels.series.len, MOST_LEVELS); i++) {
		const struct level_series *series = &dataset->levels.series.items[i];

		yajl_gen_map_open(page->json);
		json_put_int(page->json, "id",
		             profile->processes.items[profile->threads.items[series->thread].process].pid);
		json_put_array(page->json, "points");
		vec_for(point, &series->points) {
			yajl_gen_array_open(page->json);
			yajl_gen_integer(page->json, (s64)(point->time - dataset_start(dataset)));
			yajl_gen_integer(page->json, (s64)point->bytes);
			yajl_gen_array_close(page->json);
		}
		yajl_gen_array_close(page->json);
		yajl_gen_map_close(page->json);
	}
	yajl_gen_array_close(page->json);
}

static void put_facts(struct page *page, const struct view_options *options)
{
	text_vec texts = {0};

	vec_push(&texts, describe_recording(page->dataset));
	if (page->dataset->out_of_focus)
		vec_push(&texts, describe_left_out(page->dataset));
	page_describe_patterns(options, &texts);
	page_put_texts(page, "facts", &texts);
	describe_warnings(page->dataset, &texts);
	page_put_texts(page, "warnings", &texts);
}

/* The title and the load, as `report` gives them without and with --show-idle. Drops the idle totals. */
static void put_summary(struct page *page, const struct owner_totals *owners, const byte_vec *idle,
                        bool show_idle)
{
	struct dataset *dataset = page->dataset;
	SCOPED(owner_totals_free) struct owner_totals busy;
	SCOPED(mem_release) char *title = describe_subject(dataset, owners);
	char *whole_load = describe_load(dataset, owners);
	text_vec loads = {0};

	dataset_drop(dataset, idle);
	owner_totals_init(&busy, dataset);
	if (dataset->count && !show_idle) {
		free(title);
		title = describe_subject(dataset, &busy);
	}
	json_put_string(page->json, "title", title);
	vec_push(&loads, describe_load(dataset, &busy));
	vec_push(&loads, whole_load);
	page_put_texts(page, "loads", &loads);
}

static void write_html(struct dataset *dataset, struct view_options options, FILE *out)
{
	static const enum view_frames choices[] = {FRAMES_MINE, FRAMES_PYTHON, FRAMES_MIXED, FRAMES_ALL};
	SCOPED(owner_totals_free) struct owner_totals owners;
	struct view_options views[COUNT(choices)];
	byte_vec idle = {0};
	struct page page;

	/* The page can show idle time and every frame, so neither is removed here. */
	reading_simplify(dataset, &(struct view_options){.frames = FRAMES_ALL, .show_idle = true});
	idle_classify(dataset, &idle);
	owner_totals_init(&owners, dataset);
	page_init(&page, dataset, &options);
	put_facts(&page, &options);
	json_put_bool(page.json, "knowsTime", dataset_knows_time(dataset));
	json_put_string(page.json, "measure", describe_measure(dataset));
	json_put_real(page.json, "unit",
	              dataset_knows_time(dataset) ? dataset_time_of(dataset, dataset_whole(dataset) != 0) : 1,
	              3);
	put_owners(&page, &owners);

	/* Workers that run the same code read best as one graph, and the page can pick out a process. */
	for (size_t i = 0; i < COUNT(views); i++)
		views[i] = (struct view_options){
		        .frames = choices[i], .granularity = BY_LINE, .thread_roots = options.thread_roots};
	page_add_totals(&page, &owners, &idle, views, COUNT(views));
	if (options.source)
		page_put_sources(&page, options.source_dir);
	add_timeline(&page);
	put_memory(&page);
	put_summary(&page, &owners, &idle, options.show_idle);
	page_finish(&page, out);
	vec_free(&idle);
}

const struct format format_html = {
        .name = "html", .suffixes = {".html", ".htm"}, .needs_bins = true, .write = write_html};
