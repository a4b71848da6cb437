#include "page/recording_part.h"

#include <limits.h>
#include <time.h>

#include "page/page.h"
#include "page/page_requests.h"
#include "page/page_waits.h"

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
	const struct reading *reading = page->reading;
	u64 start = dataset_start(reading->dataset);
	u64 duration = dataset_duration(reading->dataset);
	time_cell_vec cells = {0};
	u64 lead = time_bins_list(&reading->dataset->bins, start, duration, &cells);

	vec_for(cell, &cells)
		if (reading->positions.items[cell->total])
			page_add_cell(page, reading->positions.items[cell->total] - 1, *cell);
	vec_free(&cells);

	json_put_map(page->json, "timeline");
	json_put_int(page->json, "from", (s64)reading->dataset->filter.from);
	json_put_int(page->json, "duration", (s64)duration);
	json_put_int(page->json, "binWidth", (s64)reading->dataset->bins.width);
	json_put_int(page->json, "lead", (s64)lead);
	json_put_real(page->json, "started", (double)start / NS_PER_MS, 3);
	json_put_bool(page->json, "isKnown", !reading->dataset->text_format);
	json_put_bool(page->json, "byClock", reading->dataset->is_history || duration > LONGEST_IN_SECONDS);
	put_zones(page->json, start, duration, reading->dataset->bins.width);
	yajl_gen_map_close(page->json);
}

static void put_owners(struct page *page, const struct owner_totals *owners)
{
	const struct profile *profile = page->reading->profile;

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

/* The RSS of the processes with the highest peaks, as a time, bytes, and whether the time is a guess. */
static void put_levels(struct page *page)
{
	const struct reading *reading = page->reading;
	const struct profile *profile = reading->profile;

	json_put_array(page->json, "memory");
	for (size_t i = 0; i < MIN(reading->dataset->levels.series.len, MOST_LEVELS); i++) {
		const struct level_series *series = &reading->dataset->levels.series.items[i];
		SCOPED(mem_release)
		char *name = owner_process_name(profile, &(struct owner_total){.thread = series->thread});

		yajl_gen_map_open(page->json);
		json_put_int(page->json, "id",
		             profile->processes.items[profile->threads.items[series->thread].process].pid);
		json_put_string(page->json, "name", name);
		json_put_array(page->json, "points");
		vec_for(point, &series->points) {
			yajl_gen_array_open(page->json);
			yajl_gen_integer(page->json, (s64)(point->time - dataset_start(reading->dataset)));
			yajl_gen_integer(page->json, (s64)point->bytes);
			yajl_gen_integer(page->json, point->is_guessed);
			yajl_gen_array_close(page->json);
		}
		yajl_gen_array_close(page->json);
		yajl_gen_map_close(page->json);
	}
	yajl_gen_array_close(page->json);
}

static void put_facts(struct page *page, const struct reading *shown, const struct view_options *options)
{
	text_vec texts = {0};
	struct reading of_focus = *shown;

	of_focus.idle = (struct idle_totals){0};
	vec_push(&texts, describe_recording(shown));
	if (shown->out_of_focus)
		vec_push(&texts, describe_left_out(&of_focus));
	page_describe_patterns(options, &texts);
	page_put_texts(page, "facts", &texts);
	describe_warnings(shown, &texts);
	page_put_texts(page, "warnings", &texts);
}

/* The title and the load, as `report` gives them without and with --show-idle. */
static void put_summary(struct page *page, const struct reading *shown, const struct owner_totals *owners)
{
	SCOPED(reading_free) struct reading without_idle = {0};
	SCOPED(owner_totals_free) struct owner_totals busy_owners;
	struct view_options view = shown->view;
	const struct reading *busy = view.show_idle ? &without_idle : shown;
	text_vec loads = {0};

	view.show_idle = false;
	if (busy != shown)
		reading_vary(&without_idle, shown, &view, FOR_PEOPLE);
	owner_totals_init(&busy_owners, busy);

	SCOPED(mem_release)
	char *title = busy == shown && busy->count ? describe_subject(busy, &busy_owners)
	                                           : describe_subject(page->reading, owners);

	json_put_string(page->json, "title", title);
	vec_push(&loads, describe_load(busy, &busy_owners));
	vec_push(&loads, describe_load(page->reading, owners));
	page_put_texts(page, "loads", &loads);
}

static const char *name_of(const struct reading *reading)
{
	if (reading->measure->is_event)
		return reading->profile->info.shown.name;
	return reading->dataset->lens.awaiting == AWAITING_ONLY ? "awaiting"
	                                                        : profile_mode(reading->profile)->name;
}

void recording_part_write(const struct reading *reading, const struct sequence *sequence,
                          const struct view_options *options, FILE *out)
{
	static const enum view_frames choices[] = {FRAMES_MINE, FRAMES_PYTHON, FRAMES_MIXED, FRAMES_ALL};
	/* The page can show idle time and every frame. These two have the same totals, with other stacks. */
	SCOPED(reading_free) struct reading folded;
	SCOPED(reading_free) struct reading unfolded;
	SCOPED(owner_totals_free) struct owner_totals owners;
	SCOPED(findings_free) found_vec findings;
	struct view_options view = reading->view;
	struct page_view views[COUNT(choices)];
	struct page page;

	view.show_idle = true;
	view.frames = FRAMES_MIXED;
	reading_vary(&folded, reading, &view, FOR_PEOPLE);
	view.frames = FRAMES_ALL;
	reading_vary(&unfolded, reading, &view, FOR_PEOPLE);
	owner_totals_init(&owners, &folded);
	page_init(&page, &folded, options);
	put_facts(&page, reading, options);
	findings_init(&findings, reading, sequence);
	page_put_findings(&page, &findings);
	json_put_bool(page.json, "knowsTime", reading->measure->is_time);
	json_put_string(page.json, "measure", reading->measure->noun);
	json_put_real(page.json, "unit",
	              reading->measure->is_time ? reading_weight_of(&folded, folded.whole != 0) : 1, 3);
	put_owners(&page, &owners);

	/* Workers that run the same code read best as one graph, and the page can pick out a process. */
	for (size_t i = 0; i < COUNT(views); i++)
		views[i] = (struct page_view){choices[i] == FRAMES_ALL ? &unfolded : &folded,
		                              {.frames = choices[i],
		                               .granularity = BY_LINE,
		                               .thread_roots = options->thread_roots}};
	page_add_totals(&page, &owners, views, COUNT(views));
	page_add_waits(&page, reading);
	page_add_requests(&page, reading);
	page_add_stalls(&page, &sequence->stalls, &owners);
	if (options->source)
		page_put_sources(&page, options->source_dir);
	add_timeline(&page);
	put_levels(&page);
	put_summary(&page, reading, &owners);
	page_finish(&page, name_of(reading), out);
}
