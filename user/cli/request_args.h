/* The options that follow requests, as an argp child. Its input is a struct request_options. */
#pragma once

#include "cli/command.h"

extern const struct argp request_argp;
