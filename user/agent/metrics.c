#include "agent/metrics.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"

static void declare(FILE *out, const char *name, const char *help)
{
	fprintf(out, "# HELP pyebpf_%s %s\n# TYPE pyebpf_%s %s\n", name, help, name,
	        text_ends_with(name, "_total") ? "counter" : "gauge");
}

static void put(FILE *out, const char *name, const char *help, u64 value)
{
	declare(out, name, help);
	fprintf(out, "pyebpf_%s %" PRIu64 "\n", name, value);
}

static void put_counters(FILE *out, const counter_vec *counters)
{
	const char *declared = "";

	for (enum counter_id id = 0; id < COUNTER_COUNT; id++) {
		const struct counter_kind *kind = counter_kind(id);

		if (!kind->metric)
			continue;
		if (strcmp(kind->metric, declared) != 0)
			declare(out, kind->metric, kind->help);
		declared = kind->metric;
		fprintf(out, "pyebpf_%s", kind->metric);
		if (kind->reason)
			fprintf(out, "{reason=\"%s\"}", kind->reason);
		fprintf(out, " %" PRIu64 "\n", counters_get(counters, id));
	}
}

static u64 resident_bytes(void)
{
	SCOPED(mem_release) char *pages = file_read("/proc/self/statm", 256, NULL);
	const char *second = pages ? strchr(pages, ' ') : NULL;

	return second ? strtoull(second, NULL, 10) * (u64)sysconf(_SC_PAGESIZE) : 0;
}

static void put_sampling(FILE *out, const struct recorder *recorder)
{
	put(out, "samples_total", "Samples written to the history.", recorder->samples);
	put(out, "samples_unwritten_total", "Samples dropped because a write failed.", recorder->unwritten);
	put_counters(out, &recorder->profile->counters);
	put(out, "captures_total", "Captures finished.", recorder->captures);
	put(out, "write_errors_total", "Intervals in which a write failed.", recorder->write_errors);
	put(out, "history_captures", "Finished captures on disk.", recorder->history->entries.len);
	put(out, "history_bytes", "Their size.", recorder->history->bytes);
	put(out, "resident_memory_bytes", "Resident memory of the sampling process.", resident_bytes());
	put(out, "updated_timestamp_seconds", "When this file was written.", (u64)time(NULL));
}

static void put_result(FILE *out, const char *name, const struct delivery *delivery, const char *result,
                       u64 value)
{
	fprintf(out, "pyebpf_%s{backend=\"%s\",result=\"%s\"} %" PRIu64 "\n", name,
	        protocol_get(delivery->id)->name, result, value);
}

static void put_sending(FILE *out, const struct history *history, const struct delivery *first, size_t count)
{
	declare(out, "requests_total", "HTTP requests; a failed one is made again.");
	for (const struct delivery *d = first; d < first + count; d++) {
		put_result(out, "requests_total", d, "accepted", d->requests[SEND_ACCEPTED]);
		put_result(out, "requests_total", d, "refused", d->requests[SEND_REFUSED]);
		put_result(out, "requests_total", d, "failed", d->requests[SEND_FAILED]);
	}
	declare(out, "sends_total", "Captures that have left the queue.");
	for (const struct delivery *d = first; d < first + count; d++) {
		put_result(out, "sends_total", d, "delivered", d->delivered);
		put_result(out, "sends_total", d, "refused", d->refused);
		put_result(out, "sends_total", d, "expired", history->expired[d->id]);
	}
	declare(out, "unsent_captures", "Captures in the queue.");
	for (const struct delivery *d = first; d < first + count; d++)
		fprintf(out, "pyebpf_unsent_captures{backend=\"%s\"} %zu\n", protocol_get(d->id)->name,
		        history_count_unsent(history, d->id));
}

int metrics_write(const char *path, bool is_users_choice, const struct recorder *recorder,
                  const struct delivery *deliveries, size_t count)
{
	SCOPED(output_close) struct output output = {0};
	struct error error;
	int result = (is_users_choice ? output_open : output_create)(&output, path, &error);

	if (result)
		return result;
	/* The collector is another user, and counts are no secret. */
	if (!output.is_stream)
		fchmod(fileno(output.file), 0644);
	put_sampling(output.file, recorder);
	if (count)
		put_sending(output.file, recorder->history, deliveries, count);
	return output_publish(&output, false, &error);
}
