/* A directory of captures, each named for its start: what the agent writes, and the readers take. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

#define CAPTURE_FINISHED ".data"
#define CAPTURE_PARTIAL ".partial"

struct capture_file {
	u64 started; /* Unix time in nanoseconds, to the millisecond. */
	bool is_partial;
};

typedef VEC(struct capture_file) capture_file_vec;

/* "pyebpf-20260131T030000.000Z" and the suffix. The caller frees it. */
NEVER_NULL char *capture_file_name(u64 started, const char *suffix);
/* Appends the regular files that have exactly such a name, oldest first. */
int capture_files_list(const char *directory, capture_file_vec *files, struct error *error);
