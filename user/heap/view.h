/* What `pyebpf heap` prints, for people or as JSON. */
#pragma once

#include <stdio.h>

#include "heap/adders.h"

struct heap_view {
	const struct heap_reader *reader;
	const struct series *series;
	const struct holders *holders;
	const struct adders *adders;
	size_t limit; /* Of a table's rows. */
};

void heap_print(const struct heap_view *view, FILE *out);
/*
 * The one sentence that best says what makes the RSS, the descriptors or the threads grow. Sets *line if a
 * frame of the reader's profile is to blame. The caller frees it.
 */
NEVER_NULL char *heap_describe_growth(const struct heap_view *view, enum footprint_kind kind, u32 *line);
void heap_print_json(const struct heap_view *view, FILE *out);

static inline const struct census *heap_last(const struct heap_view *view)
{
	return &view->series->readings[view->series->count - 1];
}
