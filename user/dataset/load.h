/* From what the user names to a dataset. */
#pragma once

#include <stdio.h>

#include "base/output.h"
#include "dataset/dataset.h"

/* What the command line names. The texts are not owned. */
struct inputs {
	const char *const *paths;
	size_t count;
	FILE **copies; /* See inputs_keep(). */
};

/* Copies those that are pipes to temporary files, so that all can be read more than once. */
int inputs_keep(struct inputs *inputs, struct error *error);
void inputs_release(struct inputs *inputs);

/*
 * Adds each as if all were one recording. One may be a capture or another profiler's file, gzipped or not, or
 * the agent's directory. "-" is standard input.
 */
int dataset_load(struct dataset *dataset, struct inputs inputs, struct error *error);

/* Adds one capture. `path` names it in messages. */
int dataset_read(struct dataset *dataset, FILE *file, const char *path, struct error *error);

/* Fails if the output would take the place of a file that dataset_load() reads for these. */
int dataset_spare_input(struct inputs inputs, const struct output *output, struct error *error);
