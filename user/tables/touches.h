/* Which lines first touched memory, in all and in the climb to a process's peak. It watches a dataset being
 * read. */
#pragma once

#include "reading/reading.h"

struct touch_row {
	u32 line;
	u64 bytes;
	u64 in_climb;
};

struct touch_place {
	u32 pid;
	u32 stack;
};

struct touches {
	struct hashmap ids; /* By PID and Python stack, plus one. */
	VEC(struct touch_place) places;
	struct time_bins bins;
	VEC(struct touch_row) rows; /* After touches_finish(): most in the climb first. */
};

void touches_init(struct touches *touches);
void touches_free(struct touches *touches);

/* Takes a sample of STREAM_TOUCHES. */
void touches_add(struct touches *touches, const struct dataset *dataset, const struct sample *sample);
/* The climb is that of the process with the highest peak. */
void touches_finish(struct touches *touches, const struct reading *reading);
