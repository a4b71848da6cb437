/*
 * A thread is running, waiting for a CPU, waiting for the GIL, or asleep. A mode is a choice among those
 * states. The recorder keeps only the states of its mode, so a recording can be read in any mode that needs
 * no others.
 */
#pragma once

#include "base/types.h"

/* The values of both enums are part of the capture format. */

enum sample_state {
	STATE_RUNNING,
	STATE_RUNNABLE, /* Waiting for a CPU. */
	STATE_SLEEPING,
	STATE_GIL_WAIT,
};

enum profile_mode {
	MODE_CPU,
	MODE_OFF_CPU,
	MODE_WALL,
	MODE_GIL_WAIT,
	MODE_COUNT,
};

struct mode {
	const char *name;       /* As --mode spells it. */
	const char *identifier; /* As pprof and OTLP do. */
	const char *phrase;     /* What follows an amount of its time. */
	u8 states;              /* A bit for each. */
	bool is_timed;     /* Context switches are followed, and values are time. Otherwise they are ticks. */
	bool sees_running; /* The timer runs, so it is known who held the GIL while others waited. */
	bool shows_holder; /* A stack is the waiter's, and then the holder's. */
};

const struct mode *mode_info(enum profile_mode mode);

static inline bool mode_has(const struct mode *mode, enum sample_state state)
{
	return mode->states >> state & 1;
}

/* Whether a recording in one mode holds all that the other shows. */
bool mode_gives(enum profile_mode recorded, enum profile_mode wanted);
