/* The page for one recording: all three choices of frames, the threads, and a timeline. */
#include <limits.h>
#include <time.h>

#include "export/format.h"
#include "export/page.h"

/* A longer timeline reads better in times of day. */
#define LONGEST_IN_SECONDS (600 * NS_PER_S)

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
	json_put_bool(page->json, "byClock", dataset->is_history || duration > LONGEST_IN_SECONDS);
	put_zones(page->json, start, duration, dataset->bins.width);
	yajl_gen_map_close(page->json);
}

static void put_owners(struct page *page, const struct owner_totals *owners)
{
	const struct profile *profile = &page->dataset->profile;
	text_vec processes = {0};

	vec_for(entry, &owners->processes) {
		SCOPED(mem_release) char *name = owner_process_name(profile, entry);
		const struct profile_process *process = owner_process(profile, entry);
		SCOPED(mem_release) char *container = describe_container(profile, process);

		vec_push(&processes,
		         mem_format("%u %s%s%s", process->pid, name, *container ? " in " : "", container));
	}
	page_put_texts(page, "processes", &processes);
	json_put_array(page->json, "threads");
	vec_for(entry, &owners->threads) {
		SCOPED(mem_release)
		char *name = mem_format("%u %s", profile->threads.items[entry->thread].tid,
		                        profile_thread_name(profile, entry->thread));

		yajl_gen_map_open(page->json);
		json_put_string(page->json, "name", name);
		json_put_int(page->json, "process", entry->process);
		yajl_gen_map_close(page->json);
	}
	yajl_gen_array_close(page->json);
}

static void write_html(struct dataset *dataset, struct view_options options, FILE *out)
{
	SCOPED(owner_totals_free) struct owner_totals owners;
	struct view_options views[FRAMES_ALL + 1];
	text_vec texts = {0};
	struct page page;

	owner_totals_init(&owners, dataset);
	page_init(&page, dataset);

	SCOPED(mem_release) char *subject = describe_subject(dataset, &owners);

	json_put_string(page.json, "title", subject);
	vec_push(&texts, describe_recording(dataset));
	vec_push(&texts, describe_load(dataset, &owners));
	page_put_texts(&page, "facts", &texts);
	describe_warnings(dataset, &texts);
	page_put_texts(&page, "warnings", &texts);
	json_put_real(page.json, "unit", dataset_time_of(dataset, dataset_whole(dataset) != 0), 3);
	json_put_int(page.json, "view", options.frames);
	json_put_bool(page.json, "byLine", options.granularity == BY_LINE);
	put_owners(&page, &owners);

	/* Workers that run the same code read best as one graph, and the page can pick out a process. */
	for (size_t i = 0; i < COUNT(views); i++)
		views[i] = (struct view_options){.frames = (enum view_frames)i,
		                                 .granularity = BY_LINE,
		                                 .thread_roots = options.thread_roots};
	page_add_totals(&page, &owners, views, COUNT(views));
	add_timeline(&page);
	page_finish(&page, out);
}

const struct format format_html = {
        .name = "html", .suffixes = {".html", ".htm"}, .needs_bins = true, .write = write_html};
