/* One reading of a recording, as a part of the page: every choice of frames, the threads, a timeline, the
 * waits. */
#pragma once

#include "tables/sequence.h"

/* The page opens as `options` say. */
void recording_part_write(const struct reading *reading, const struct sequence *sequence,
                          const struct view_options *options, FILE *out);
