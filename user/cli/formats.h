/* The output formats by name, and the way from inputs to one of them. */
#pragma once

#include "export/format.h"

extern const struct format format_html;

/* Both return NULL if there is none. */
const struct format *format_named(const char *name);
const struct format *format_for_path(const char *path);
/* "folded, perf-script, ...", for messages. The caller frees it. */
char *format_names(void);

/* Reads the inputs with the policy's filter and view, writes them in the format, and publishes the output. */
int format_export(const struct format *format, struct inputs inputs, struct policy policy,
                  bool warns_of_counters, struct output *output, struct error *error);
