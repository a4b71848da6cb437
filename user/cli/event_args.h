/* -e and -c, for the commands that sample events. */
#pragma once

#include "cli/command.h"
#include "reading/view.h"
#include "sampler/options.h"

/* Its input is a struct sampler_options. */
extern const struct argp event_argp;

/* Checks the events against the other options, once all are known. */
void event_args_finish(const struct argp_state *state, struct sampler_options *options,
                       const struct view_options *view);
