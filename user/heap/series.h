/* Takes the later readings of a series, and watches meanwhile who adds to what grows. */
#pragma once

#include "heap/adders.h"

/* The series has its first reading. A signal asks for a last one at once. If the process ends, those so far
 * stand. */
void series_read_on(struct series *series, struct heap_reader *reader, struct adders *adders, u64 duration);
/* What the series says, however long it is. */
void series_judge(struct series *series, const struct heap_reader *reader, struct holders *holders,
                  struct adders *adders);
void series_free(struct series *series);
