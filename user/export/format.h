/* The output formats. Each reads only the sample model. */
#pragma once

#include "analysis/load.h"
#include "analysis/view.h"
#include "base/output.h"

struct format {
	const char *name;
	const char *suffixes[4]; /* File names that select it. */
	bool needs_samples;      /* It shows time, so the totals are not enough. */
	bool needs_bins;         /* It shows time, but only coarsely. */
	bool is_binary;
	bool is_for_people; /* Its dataset has been through reading_simplify(). */
	/* Write errors are left in ferror(out). */
	void (*write)(struct dataset *dataset, struct view_options options, FILE *out);
};

extern const struct format format_firefox;
extern const struct format format_folded;
extern const struct format format_html;
extern const struct format format_perf_script;
extern const struct format format_perfetto;
extern const struct format format_pprof;
extern const struct format format_speedscope;
extern const struct format format_svg;

/* Both return NULL if there is none. */
const struct format *format_named(const char *name);
const struct format *format_for_path(const char *path);
/* "folded, perf-script, ...", for messages. The caller frees it. */
char *format_names(void);

/* Reads the inputs, writes them in the format and publishes the output. */
int format_export(const struct format *format, struct inputs inputs, const struct filter *filter,
                  struct view_options options, struct output *output, text_vec *warnings,
                  struct error *error);
