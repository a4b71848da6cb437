/* The options that people bring from py-spy and perf. Each is refused with our own way to say it. */
#pragma once

#include "cli/command.h"

/* An argp child without an input. Its options are not in --help. */
extern const struct argp foreign_argp;
