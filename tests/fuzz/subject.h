/* A real interpreter's memory, copied while objects_program.py stands still in it. */
#pragma once

#include "targets/target.h"

struct subject {
	struct target *target; /* Its process is gone. */
	struct hashmap blocks; /* By address: REMOTE_BLOCK bytes, for each block that was in memory. */
	char *planted;         /* What the program printed. */
};

/* Runs the command until it stops itself, and then kills it. Exits if that fails. */
void subject_take(struct subject *subject, struct modules *modules, char *const *command);
