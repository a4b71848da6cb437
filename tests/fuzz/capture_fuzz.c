/*
 * Reads a file, then reports, compares or exports it. The first byte chooses how, and the size in which mode.
 * No mutation survives zstd, so unless the rest starts as a capture does, it is taken as records and packed
 * into a chunk here. After FOREIGN, it is another profiler's file.
 */
#include "fuzz.h"

#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include "capture/capture.h"
#include "export/format.h"
#include "page/html.h"
#include "report/report.h"
#include "report/stall_list.h"

#define FOREIGN "foreign:"

static void pack(byte_vec *file, const u8 *records, size_t size)
{
	SCOPED(mem_release) u8 *packed = mem_resize(NULL, ZSTD_compressBound(size), 1);
	u32 length = (u32)ZSTD_compress(packed, ZSTD_compressBound(size), records, size, -5);
	u32 words[] = {CAPTURE_VERSION, length, ~length};

	vec_append(file, CAPTURE_MAGIC, CAPTURE_MAGIC_SIZE);
	vec_append(file, words, sizeof(words));
	vec_append(file, packed, length);
}

static void report(const struct reading *reading, const struct sequence *sequence, FILE *out)
{
	SCOPED(findings_free) found_vec findings;
	struct report_options options = {&findings, "", (1U << TABLE_COUNT) - 1, .limit = 10};
	SCOPED(sheet_free) struct sheet sheet = {.width = 100};
	SCOPED(stats_free) struct stats stats;

	stats_init(&stats, reading, (struct stats_options){.frames = reading->view.frames});
	findings_init(&findings, reading, sequence);
	report_overview(&sheet, &stats, sequence, &options);
	report_stalls(&sheet, reading, &sequence->stalls, options.limit);
	report_json(out, reading, sequence, &stats, NULL, &options);
	if (reading->weight) {
		SCOPED(diff_free) struct diff diff;

		diff_init(&diff, reading, reading, (struct diff_options){.view = reading->view});
		report_diff(&sheet, &diff, &findings, options.limit, false);
	}
	sheet_print(&sheet, out);
}

static void show(const char *path, u8 choice, size_t size, FILE *out)
{
	static const struct format *const formats[8] = {
	        NULL,           &format_svg,        &format_pprof, &format_speedscope, &format_firefox,
	        &format_folded, &format_perf_script};
	const struct format *format = formats[choice & 7];
	struct inputs inputs = {&path, .count = 1};
	struct policy policy = {.filter = {.has_mode = size % 8 < MODE_COUNT, .mode = size % MODE_COUNT},
	                        .view = {.frames = choice >> 3 & 3,
	                                 .granularity = choice >> 5 & 3,
	                                 .thread_roots = choice >> 7},
	                        .audience = format ? format->audience : FOR_PEOPLE,
	                        .keeps_samples = true,
	                        .keeps_bins = true};
	SCOPED(reading_free) struct reading reading = {0};
	SCOPED(sequence_free) struct sequence sequence = {0};

	if (sequence_load(&sequence, &reading, inputs, policy, &(struct error){0}))
		return;
	policy.view.process_roots = reading_has_several_processes(&reading);
	if (format)
		format->write(&reading, policy.view, out);
	else if (choice & 7)
		report(&reading, &sequence, out);
	else
		html_write(&reading, &sequence, inputs, policy, out);
	if (format == &format_speedscope)
		format_perfetto.write(&reading, policy.view, out);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	if (size <= CAPTURE_MAGIC_SIZE)
		return 0;

	SCOPED(fd_release) int fd = memfd_create("input", MFD_CLOEXEC);
	SCOPED(mem_release) char *path = mem_format("/proc/self/fd/%d", fd);
	FILE *out = fopen("/dev/null", "we");
	byte_vec bytes = {0};

	if (memcmp(data + 1, FOREIGN, strlen(FOREIGN)) == 0)
		vec_append(&bytes, data + 1 + strlen(FOREIGN), size - 1 - strlen(FOREIGN));
	else if (memcmp(data + 1, CAPTURE_MAGIC, CAPTURE_MAGIC_SIZE) == 0)
		vec_append(&bytes, data + 1, size - 1);
	else
		pack(&bytes, data + 1, size - 1);
	if (write(fd, bytes.items, bytes.len) == (ssize_t)bytes.len)
		show(path, data[0], size, out);
	fclose(out);
	vec_free(&bytes);
	return 0;
}
