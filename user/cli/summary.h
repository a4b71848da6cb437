/* What `record` says on stderr: a status line while it runs, and a summary at the end. */
#pragma once

#include "tables/leaders.h"

struct summary {
	struct lens lens; /* It tells which event is shown. */
	struct leaders leaders;
	struct leaders awaiters;
	u64 samples;
	u64 weight;
	u64 requests;
	bool follows_requests; /* For the caller to set. */
	bool is_brief;         /* Likewise: it then has only the samples and the warnings. */
	VEC(u64) counts;       /* By stream, of those that are not time. */
	bool status_shown;
};

void summary_init(struct summary *summary, const struct view_options *view);
void summary_free(struct summary *summary);
void summary_add(struct summary *summary, const struct profile *profile, const struct sample *sample);

/* Does nothing unless stderr is a terminal. */
void summary_show_status(struct summary *summary, const struct profile *profile, u64 now);
void summary_clear_status(struct summary *summary);
/* `why_empty` explains a profile without samples. */
void summary_print(struct summary *summary, const struct profile *profile, const char *why_empty);
