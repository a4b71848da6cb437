/* The subcommands. Each gets its own name as argv[0], and returns the exit status. */
#pragma once

#include <argp.h>

#include "base/error.h"
#include "base/vec.h"
#include "profile/mode.h"

/* Scripts depend on these. With a command to run, `record` and `why` pass on the command's status instead. */
enum exit_status {
	EXIT_OK = 0,
	EXIT_FAILED = 1,
	EXIT_USAGE = 2,
	EXIT_REGRESSION = 3, /* diff --fail-above */
};

int command_why(int argc, char **argv);
int command_record(int argc, char **argv);
int command_dump(int argc, char **argv);
int command_heap(int argc, char **argv);
int command_ps(int argc, char **argv);
int command_top(int argc, char **argv);
int command_agent(int argc, char **argv);
int command_report(int argc, char **argv);
int command_diff(int argc, char **argv);
int command_export(int argc, char **argv);
int command_script(int argc, char **argv);
int command_doctor(int argc, char **argv);

/* Prints the error if `result` is one, and returns the exit status for it. */
int command_status(int result, const struct error *error);

/* Refuses the command line with one line of text, and exits with EXIT_USAGE. */
__attribute__((noreturn)) void usage_error(const struct argp_state *state, const char *format, ...)
        PRINTF(2, 3);

/* Option values. Each calls usage_error() on a bad one. */
u64 option_uint(const struct argp_state *state, const char *option, const char *value, u64 low, u64 high);
u64 option_duration(const struct argp_state *state, const char *option, const char *value);
u64 option_size(const struct argp_state *state, const char *option, const char *value);
/* The value's position in the NULL-terminated choices. */
int option_choice(const struct argp_state *state, const char *option, const char *value,
                  const char *const *choices);
enum profile_mode option_mode(const struct argp_state *state, const char *value);
/* Appends "PID[,PID...]", in which white space may stand for a comma. */
void option_pids(const struct argp_state *state, const char *option, const char *value, id_vec *pids);

/* Whether a word that follows no option can only be meant as such a list. */
bool is_pid_list(const char *word);
