/* Which of the libraries that matter to tasks a live process has imported. */
#pragma once

#include "python/objects.h"

/* Zeroed to start with. */
struct imports {
	u64 modules_seen; /* The length of sys.modules at the last look. */
	u64 next_look;
	const char *unfollowed; /* A kind of coroutine that cannot be followed, in words; or NULL. */
	bool is_behind;         /* There are new modules, but it was too soon to look. */
	bool has_trio;
	bool has_threads_for_tasks;
};

/* Looks again if modules have been imported since, but not very often. Returns whether it has. */
bool imports_update(struct imports *imports, const struct py_reader *py, u64 modules, u64 now);
