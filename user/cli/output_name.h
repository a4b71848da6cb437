/* The name that `record -o` is given. */
#pragma once

#include "cli/command.h"
#include "targets/selection.h"

/* For --expand-output: refuses a pattern with anything but %p, %h and %%. */
void output_name_check(const struct argp_state *state, const char *pattern);
/* %p is the command's PID, or the first that was given, or else ours. The caller frees the name. */
char *output_name_expand(const char *pattern, const struct selection *selection);
/* Says so if a capture gets a name that promises something else. */
void output_name_warn(const char *path);
