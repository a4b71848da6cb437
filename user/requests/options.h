/* What the user has asked to know of requests. */
#pragma once

#include "python/value_path.h"

#define MAX_SPLITS 4

struct request_options {
	bool enabled;
	/* If there are any, their calls are the requests, and nothing else is. Ends in NULL. */
	const char *functions[MAX_CALL_CODES + 1];
	struct value_path splits[MAX_SPLITS];
	size_t split_count;
	bool trace_ids;
};

static inline bool request_options_read_values(const struct request_options *options)
{
	return options->split_count || options->trace_ids;
}
