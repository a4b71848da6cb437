/* What is read of a request's variables: the chosen values, the ids of its trace, and a hidden handler. */
#pragma once

#include "python/tracers.h"
#include "requests/ledger.h"
#include "stacks/suspended.h"

/* Beyond so many of one variable, new values are all called OTHER_VALUES. */
#define MOST_VALUES 1000
#define OTHER_VALUES "[others]"

/* Of one --split-by. Starts zeroed. */
struct split_state {
	struct hashmap values; /* By their hashes. */
	struct path_progress progress;
	bool has_met_function;
};

struct values {
	const struct request_options *options;
	struct split_state splits[MAX_SPLITS];
	struct native_span native_span;
	bool has_met_trace;
};

void values_free(struct values *values);

/* Fills in the finding from frames that the reader has just read. `context` is their Context, or 0. */
void values_read(struct values *values, struct suspended *reader, const struct chain_copy *chain, u64 context,
                 bool is_task, struct finding *finding);
/* The endpoint that a framework keeps in a variable, as a frame of the profile; or 0. */
u32 values_hidden_handler(struct suspended *reader, struct server *server, const struct chain_copy *chain);
/* Whether the finding lacks nothing that the user has asked for. */
bool values_are_whole(const struct values *values, const struct finding *finding);
/* Says why, of each value that no request had. */
void values_warn(const struct values *values);
