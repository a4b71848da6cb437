/* The formats that `export` writes from one reading. */
#pragma once

#include <stdio.h>

#include "reading/reading.h"

struct format {
	const char *name;
	const char *suffixes[4]; /* File names that select it. */
	enum audience audience;
	bool needs_samples; /* It shows time, so the totals are not enough. */
	bool needs_time;    /* It cannot show an event. */
	bool is_binary;
	/* Write errors are left in ferror(out). NULL for the page, which takes several readings. */
	void (*write)(const struct reading *reading, struct view_options options, FILE *out);
};

extern const struct format format_firefox;
extern const struct format format_folded;
extern const struct format format_perf_script;
extern const struct format format_perfetto;
extern const struct format format_pprof;
extern const struct format format_speedscope;
extern const struct format format_svg;
