/*
 * Puts two recordings into one dataset in which the same function is the same frame, although its lines,
 * its install path or its library's version may have changed. Frames take the later recording's places.
 */
#pragma once

#include "reading/reading.h"

/* The merged dataset has one process for each recording, with these pids. */
enum match_side {
	MATCH_BEFORE = 1,
	MATCH_AFTER,
};

/*
 * `merged` is newly initialised. Its stacks are as `frames` shows them, by line. The two vectors get the
 * position in it of each of a recording's totals.
 */
void match_readings(struct dataset *merged, const struct reading *before, const struct reading *after,
                    enum view_frames frames, id_vec *of_before, id_vec *of_after);
