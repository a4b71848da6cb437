#include "heap/series.h"

#include <poll.h>

#include "base/clock.h"
#include "base/signals.h"

/* With a reading that takes more of the time, there are three and not five. */
#define QUICK_READING_PARTS 8

static void wait_until(u64 time, int stop, int pidfd)
{
	struct pollfd ends[] = {{stop, POLLIN, 0}, {pidfd, POLLIN, 0}};

	for (u64 now; (now = clock_read(CLOCK_REALTIME)) < time;)
		if (poll(ends, COUNT(ends), (int)(MIN(time - now, NS_PER_S) / NS_PER_MS + 1)) > 0)
			return;
}

void series_read_on(struct series *series, struct heap_reader *reader, struct adders *adders, u64 duration)
{
	const struct census *first = series->readings;
	size_t intervals =
	        first->took < duration / QUICK_READING_PARTS ? MOST_READINGS - 1 : FEWEST_READINGS - 1;
	SCOPED(fd_release) int stop = signals_open();
	struct error error;

	for (size_t i = 1; i <= intervals && !signals_pending(); i++) {
		u64 due = first->time + duration * i / intervals;
		SCOPED(holders_free) struct holders holders;

		holders_find(&holders, series, &reader->places);
		adders_watch(adders, reader, &holders, due, duration / intervals / 2, stop);
		wait_until(due, stop, reader->pidfd);
		if (heap_reader_read(reader, &series->readings[i], &error)) {
			notice("warning: the readings stop at %zu, since %s", i, error.text);
			return;
		}
		series->count++;
	}
}

void series_judge(struct series *series, const struct heap_reader *reader, struct holders *holders,
                  struct adders *adders)
{
	holders_find(holders, series, &reader->places);
	if (series->count < FEWEST_READINGS)
		holders_forget_verdicts(holders);
	adders_add_tasks(adders, &reader->places, holders);
}

void series_free(struct series *series)
{
	for (size_t i = 0; i < COUNT(series->readings); i++)
		census_free(&series->readings[i]);
}
