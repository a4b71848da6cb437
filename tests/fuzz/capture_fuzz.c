/*
 * Reads a capture, then reports or exports it. The first byte chooses how, and the size in which mode. No
 * mutation survives zstd, so unless the rest starts as a capture does, it is taken as records and packed into
 * a chunk here.
 */
#include "fuzz.h"

#include <zstd.h>

#include "analysis/load.h"
#include "analysis/reading.h"
#include "capture/capture.h"
#include "export/format.h"
#include "report/causes.h"
#include "report/report.h"

static void pack(byte_vec *file, const u8 *records, size_t size)
{
	SCOPED(mem_release) u8 *packed = mem_resize(NULL, ZSTD_compressBound(size), 1);
	u32 length = (u32)ZSTD_compress(packed, ZSTD_compressBound(size), records, size, -5);
	u32 words[] = {CAPTURE_VERSION, length, ~length};

	vec_append(file, CAPTURE_MAGIC, CAPTURE_MAGIC_SIZE);
	vec_append(file, words, sizeof(words));
	vec_append(file, packed, length);
}

static int by_time(const void *a, const void *b)
{
	return COMPARE(((const struct sample *)a)->time, ((const struct sample *)b)->time);
}

static void report(struct dataset *dataset, struct causes *causes, struct view_options view, FILE *out)
{
	struct report_options options = {.view = view, .causes = causes, .limit = 10};
	SCOPED(sheet_free) struct sheet sheet = {.width = 100};
	SCOPED(stats_free) struct stats stats;

	causes_finish(causes, &view);
	stats_init(&stats, dataset, (struct stats_options){.frames = view.frames});
	report_overview(&sheet, &stats, &options);
	report_stalls(&sheet, &causes->stalls, &view, options.limit);
	sheet_print(&sheet, out);
	report_json(out, &stats, NULL, &options);
}

static void show(struct dataset *dataset, struct causes *causes, u8 choice)
{
	static const struct format *const formats[8] = {&format_html,       &format_svg,     &format_pprof,
	                                                &format_speedscope, &format_firefox, &format_folded,
	                                                &format_perf_script};
	struct view_options view = {.frames = choice >> 3 & 3,
	                            .granularity = choice >> 5 & 3,
	                            .process_roots = dataset_has_several_processes(dataset),
	                            .thread_roots = choice >> 7};
	FILE *out = fopen("/dev/null", "we");

	vec_sort(&dataset->samples, by_time);
	reading_select(dataset, &view);
	if (formats[choice & 7] && formats[choice & 7]->is_for_people)
		reading_simplify(dataset, &view);
	if (formats[choice & 7])
		formats[choice & 7]->write(dataset, view, out);
	else
		report(dataset, causes, view, out);
	if (formats[choice & 7] == &format_speedscope)
		format_perfetto.write(dataset, view, out);
	fclose(out);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	if (size <= CAPTURE_MAGIC_SIZE)
		return 0;

	SCOPED(dataset_free) struct dataset dataset;
	SCOPED(causes_free) struct causes causes;
	byte_vec bytes = {0};
	struct error error;

	if (memcmp(data + 1, CAPTURE_MAGIC, CAPTURE_MAGIC_SIZE) == 0)
		vec_append(&bytes, data + 1, size - 1);
	else
		pack(&bytes, data + 1, size - 1);

	FILE *file = fmemopen(bytes.items, bytes.len, "r");

	dataset_init(&dataset, &(struct filter){.has_mode = size % 8 < MODE_COUNT, .mode = size % MODE_COUNT},
	             true);
	dataset.keeps_bins = true;
	causes_watch(&causes, &dataset);
	if (dataset_read(&dataset, file, "input", &error) == 0)
		show(&dataset, &causes, data[0]);
	fclose(file);
	vec_free(&bytes);
	return 0;
}
