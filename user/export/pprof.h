/* pprof's protocol buffer. docs/formats.md lists its measures and labels. */
#pragma once

#include "analysis/view.h"

/* Appends the message, not compressed: see gzip_append(). The dataset need not keep its samples. */
void pprof_encode(struct dataset *dataset, struct view_options options, byte_vec *bytes);
