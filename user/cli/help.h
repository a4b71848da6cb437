/* Parses a command line, and lays out its --help: first the few options that most people need. */
#pragma once

#include <argp.h>

/* Both are long names, with a space between. */
struct help_plan {
	const char *usual;
	const char *hidden; /* Shared options that do nothing in this command. Scripts may still give them. */
};

/* As argp_parse(). */
void help_parse(const struct argp *argp, struct help_plan plan, int argc, char **argv, unsigned flags,
                void *input);
