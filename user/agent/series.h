/*
 * A backend files profiles under their labels, and Pyroscope keeps only one for each set of labels and time.
 * So before a capture is sent, the processes that have the same labels become one: a series.
 */
#pragma once

#include "agent/labels.h"
#include "dataset/dataset.h"

/*
 * Adds up the totals by series and stack, and sorts them by series. A series' first process stands for it.
 * With `keeps_threads`, a process's threads stay apart unless they are many. Stacks that are too deep for a
 * backend lose their middle.
 */
void series_gather(struct dataset *dataset, const label_vec *given, bool keeps_threads);

static inline u32 series_of(const struct dataset *dataset, const struct total *total)
{
	return dataset->profile.threads.items[total->thread].process;
}
