/* The options that every subcommand which shows stacks shares, as argp children. */
#pragma once

#include "cli/command.h"
#include "cli/formats.h"

/* Its input is a struct view_options. */
extern const struct argp view_argp;
/* Its input is a struct filter, whose `pids` the caller frees. */
extern const struct argp filter_argp;
/* Both, in that order. */
extern const struct argp_child view_and_filter_argp[];

/* For ARGP_KEY_ARGS and ARGP_KEY_NO_ARGS: takes the arguments that are left, or else the default capture. */
struct inputs option_inputs(struct argp_state *state);
/* Refuses a list that names a file, or standard input, twice. */
void option_check_inputs(const struct argp_state *state, struct inputs inputs);
/* 0 means all, and comes back as SIZE_MAX. */
size_t option_rows(const struct argp_state *state, const char *value);
const struct format *option_format(const struct argp_state *state, const char *value);
