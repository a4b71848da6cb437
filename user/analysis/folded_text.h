/*
 * Reads folded stacks, as `pyebpf export` and py-spy write them. They have no times and no rate. A number is
 * a count of samples, or microseconds if any stack ends in a marker of waiting, as ours do in the timed
 * modes.
 */
#pragma once

#include <stdio.h>

#include "analysis/dataset.h"
#include "base/error.h"

/* Adds the file to a dataset that is empty, or holds only folded text. `path` names it in messages. */
int folded_text_read(struct dataset *dataset, FILE *file, const char *path, struct error *error);
