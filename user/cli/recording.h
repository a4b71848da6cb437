/* One recording into a file, from its start to the end of its command: what `record` and `why` share. */
#pragma once

#include "cli/formats.h"
#include "sampler/options.h"

#define RECORDING_HZ 99

struct recording_plan {
	struct sampler_options sampler;
	struct view_options view;
	const struct format *format; /* NULL for a capture. */
	const char *output;
	char **command;
	u64 duration;
	bool gil_only;
	bool waits_for_children;
	bool expands_output;
	bool is_controlled;
	/* If set, it takes the place of the summary's tables, once the capture is whole. */
	int (*conclude)(void *context, const char *path, struct error *error);
	void *context;
};

/* Returns the exit status, and frees what the plan holds. */
int recording_run(struct recording_plan *plan);
