/* The page for one recording: all three choices of frames, the threads, and a timeline. */
#include "export/format.h"
#include "export/page.h"

#define MOST_BINS 600
/* With fewer samples in a bin, the timeline shows the rhythm of sampling and not the load. */
#define FEWEST_PERIODS 8

struct cell {
	u32 total;
	u32 bin;
	u64 value;
};

/* 1, 2 or 5 times a power of ten, so that a selection has round ends. */
static u64 bin_width(const struct dataset *dataset)
{
	double least = MAX((double)dataset_duration(dataset) / MOST_BINS,
	                   FEWEST_PERIODS * (double)MIN(dataset->profile.info.period, NS_PER_S));
	u64 width = NS_PER_MS;

	for (int step = 0; (double)width < least; step++)
		width = step % 3 == 1 ? width / 2 * 5 : width * 2;
	return width;
}

static int by_total(const void *left, const void *right)
{
	const struct cell *a = left;
	const struct cell *b = right;

	return a->total != b->total ? COMPARE(a->total, b->total) : COMPARE(a->bin, b->bin);
}

static void add_timeline(struct page *page)
{
	const struct dataset *dataset = page->dataset;
	u64 start = dataset_start(dataset);
	u64 width = bin_width(dataset);
	u64 last = (dataset_duration(dataset) - 1) / width;
	SCOPED(hashmap_free)
	struct hashmap sums = {.key_size = offsetof(struct cell, value), .value_size = sizeof(struct cell)};
	VEC(struct cell) cells = {0};

	vec_for(sample, &dataset->samples) {
		struct total key = total_of(sample);
		struct cell cell = {.total = *(u32 *)hashmap_find(&dataset->total_ids, &key) - 1};
		bool timed = dataset_is_timed(dataset);
		u64 at = timed ? sample->time - MIN(sample->time, sample->weight) : sample->time;

		/* A span is shared among the bins it crosses. The outer ones take what lies beyond them. */
		cell.bin = (u32)MIN((at - MIN(at, start)) / width, last);
		for (u64 left = timed ? sample->weight : 1; left; cell.bin++) {
			u64 part = cell.bin == last ? left : MIN(left, start + (cell.bin + 1) * width - at);
			struct cell *sum = hashmap_put(&sums, &cell);

			*sum = (struct cell){cell.total, cell.bin, sum->value + part};
			at += part;
			left -= part;
		}
	}
	hashmap_for(struct cell, sum, &sums)
		vec_push(&cells, *sum);
	vec_sort(&cells, by_total);
	vec_for(cell, &cells)
		page_add_cell(page, cell->total, cell->bin, cell->value);
	vec_free(&cells);

	json_put_map(page->json, "timeline");
	json_put_int(page->json, "from", (s64)dataset->filter.from);
	json_put_int(page->json, "duration", (s64)dataset_duration(dataset));
	json_put_int(page->json, "binWidth", (s64)width);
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
        .name = "html", .suffixes = {".html", ".htm"}, .needs_samples = true, .write = write_html};
