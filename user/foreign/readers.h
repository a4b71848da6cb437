/* The readers of other profilers' files. Each fills a new list. `path` names the file in messages. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "foreign/stack_list.h"

/* Of the formats that are held in memory while they are read, after any gzip is undone. */
#define FOREIGN_LARGEST_MIB 256
#define FOREIGN_REMEDY "pyebpf reads its captures, folded text, speedscope, pprof and Austin's text"

/*
 * Folded stacks, as `pyebpf export` and py-spy write them. A number is a count of samples, or microseconds if
 * any stack ends in a marker of waiting, as ours do in the timed modes.
 */
int folded_read(struct stack_list *list, FILE *file, const char *path, struct error *error);
int austin_read(struct stack_list *list, FILE *file, const char *path, struct error *error);
/* It also names the other formats that are JSON. */
int speedscope_read(struct stack_list *list, FILE *file, const char *path, struct error *error);
int pprof_read(struct stack_list *list, FILE *file, const char *path, struct error *error);
