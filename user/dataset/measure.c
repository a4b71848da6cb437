#include "dataset/measure.h"

#include "base/text.h"

char *time_text(u64 time)
{
	double nanoseconds = (double)time;
	bool seconds = nanoseconds >= 999.5e6;
	bool milliseconds = nanoseconds >= 999.5e3;
	double number = nanoseconds / (seconds ? 1e9 : milliseconds ? 1e6 : 1e3);

	if (!time)
		return mem_string("0 s");
	return mem_format("%.*f %s", (number < 99.95) + (number < 9.995), number,
	                  seconds        ? "s"
	                  : milliseconds ? "ms"
	                                 : "us");
}

char *bytes_text(u64 bytes)
{
	int power = bytes >= 1000U << 20 ? 3 : bytes >= 1000U << 10 ? 2 : 1;
	double number = (double)bytes / (double)(1U << 10 * power);

	return mem_format("%.*f %ciB", (number < 99.95) + (number < 9.995), number, " KMG"[power]);
}

static char *samples_text(u64 count)
{
	return text_counted(count, "sample");
}

static char *events_text(u64 count)
{
	return text_counted(count, "event");
}

const struct measure measure_ticks = {"samples", "time", "TIME", .is_time = true, .value_text = samples_text};
const struct measure measure_samples = {"samples", "time", "SAMPLES", .value_text = samples_text};
const struct measure measure_time = {"nanoseconds", "time", "TIME", true, true, .value_text = time_text};
const struct measure measure_events = {"count", "count", "EVENTS", true, .is_event = true, events_text};
const struct measure measure_bytes = {"bytes", "size", "BYTES", true, .is_event = true, bytes_text};
