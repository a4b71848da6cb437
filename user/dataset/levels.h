/* Each process's RSS over time, in bounded memory. Zeroed to start with. */
#pragma once

#include "profile/profile.h"

struct level_point {
	u64 time;
	u64 bytes;
	bool is_guessed; /* A peak between two readings, whose time is not known exactly. */
};

/* In order. Of very many, the highest of neighbours stand for them. */
typedef VEC(struct level_point) level_points;

struct level_series {
	u32 thread; /* Its main one. */
	/* The first and the last that were read; 0 for a process that was too brief for that. */
	struct level_point start, end;
	struct level_point peak;
	struct level_point side_starts[SIDE_GAUGE_COUNT], side_ends[SIDE_GAUGE_COUNT];
	level_points points, sides[SIDE_GAUGE_COUNT];
};

struct levels {
	VEC(struct level_series) series;
	struct hashmap positions; /* By PID and start time, plus one. */
};

void levels_free(struct levels *levels);
/* A reading before `from` stands for the level at that time. */
void levels_add(struct levels *levels, const struct profile *profile, const struct sample *sample, u64 from);
/* Likewise, for a process that has had a level. It passes over any other gauge. */
void levels_add_side(struct levels *levels, const struct profile *profile, const struct sample *sample,
                     u64 from);
/* After the last sample: puts the highest peak first. */
void levels_rank(struct levels *levels);

/* When the climb to the peak began: the last time at which nine tenths of it lay ahead. */
u64 levels_climb_start(const struct level_series *series);
/* When the peak had been reached for certain. */
u64 levels_climb_end(const struct level_series *series);
