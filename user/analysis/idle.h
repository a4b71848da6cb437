/*
 * Tells a thread that waits for work from one whose work waits. The first is idle: a server's accept(), a
 * pool's worker with an empty queue, a supervisor's sleep. Only waits that are known by name count, so when
 * in doubt a thread is not idle.
 */
#pragma once

#include "analysis/dataset.h"

/* Replaces `kinds` with an enum idle_kind for each of the dataset's totals. Origins must be marked. */
void idle_classify(const struct dataset *dataset, byte_vec *kinds);

/* "event loop", "pool worker", ... */
const char *idle_name(enum idle_kind kind);
