/* From what the user names to a dataset. */
#pragma once

#include <stdio.h>

#include "analysis/dataset.h"
#include "base/output.h"

/* What the command line names. The texts are not owned. */
struct inputs {
	const char *const *paths;
	size_t count;
};

/*
 * Adds each as if all were one recording. One may be a capture or folded text, gzipped or not, or the agent's
 * directory. "-" is standard input.
 */
int dataset_load(struct dataset *dataset, struct inputs inputs, struct error *error);

/* Adds one capture. `path` names it in messages. */
int dataset_read(struct dataset *dataset, FILE *file, const char *path, struct error *error);

/* Fails if the output would take the place of a file that dataset_load() reads for these. */
int dataset_spare_input(struct inputs inputs, const struct output *output, struct error *error);
