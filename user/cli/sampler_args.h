/* The options of the subcommands that sample, as argp children. Each one's input is a struct sampler_options.
 */
#pragma once

#include "cli/command.h"
#include "sampler/options.h"

/* Whom to sample. The caller frees selection.pids. */
extern const struct argp target_argp;
/* -F and --mode. */
extern const struct argp rate_argp;

/* Call at ARGP_KEY_ARG. Takes process ids without a -p of their own, as in `dump 12` and `-p $(pgrep app)`.
 */
bool sampler_args_take_pids(const struct argp_state *state, const char *word,
                            struct sampler_options *options);
/* Likewise, and returns NULL; but any other word begins a command, which takes the rest of the line. */
char **sampler_args_take_target(struct argp_state *state, const char *word, struct sampler_options *options);
/* Call at ARGP_KEY_END. Refuses a missing or contradictory choice; `hz` is the rate if -F was not given. */
void sampler_args_finish(const struct argp_state *state, struct sampler_options *options, bool has_command,
                         u32 hz);
struct py_version option_python_version(const struct argp_state *state, const char *value);
/* Before that: turns on all that is cheap, reads no values and sets no breakpoint. */
void sampler_args_explain(const struct argp_state *state, struct sampler_options *options);
