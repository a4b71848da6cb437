/* --since and --until. */
#pragma once

#include "cli/command.h"
#include "dataset/dataset.h"

/* As they were typed, or NULL. */
struct range_words {
	const char *since;
	const char *until;
};

/* Its input is a struct filter. */
extern const struct argp range_argp;

/* For diff: makes `before` a shallow copy of `after`, with its own range. Returns whether it has one. */
bool range_of_baseline(const struct argp_state *state, struct range_words words, const struct filter *after,
                       struct filter *before);
