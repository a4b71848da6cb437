/* Adds a file of another profiler to a dataset that is empty, or holds only its like. */
#pragma once

#include "dataset/dataset.h"
#include "foreign/foreign.h"

/* `start` is as input_open() gives it, and `path` names the file in messages. */
int listed_read(struct dataset *dataset, FILE *file, const char start[INPUT_PEEK], const char *path,
                struct error *error);
