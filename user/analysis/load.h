/* From what the user names to a dataset. */
#pragma once

#include <stdio.h>

#include "analysis/dataset.h"
#include "base/output.h"

/* Adds a capture, or the agent's directory of them. "-" is standard input. */
int dataset_load(struct dataset *dataset, const char *path, struct error *error);

/* Adds one capture. `path` names it in messages. */
int dataset_read(struct dataset *dataset, FILE *file, const char *path, struct error *error);

/* Fails if the output would take the place of a file that dataset_load() reads for this path. */
int dataset_spare_input(const char *path, const struct output *output, struct error *error);
