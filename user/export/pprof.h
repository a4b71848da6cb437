/* pprof's protocol buffer. docs/reference/formats.md lists its measures and labels. */
#pragma once

#include "reading/reading.h"

/* Appends the message, not compressed: see gzip_append(). The reading need not keep its samples. */
void pprof_encode(const struct reading *reading, struct view_options options, byte_vec *bytes);
