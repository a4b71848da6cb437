/* The parts of a speedscope file that we use, as they stand in it. Its frames may come after its profiles. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "base/vec.h"

#define END_OF_SAMPLE UINT32_MAX

struct speedscope_frame {
	char *name, *file; /* Or NULL. */
	u32 line;
};

struct speedscope_event {
	double at;
	u32 frame;
	bool opens;
};

struct speedscope_profile {
	char *name, *unit; /* Or NULL. */
	id_vec samples;    /* Positions of frames, root first, and then END_OF_SAMPLE. */
	VEC(double) weights;
	VEC(struct speedscope_event) events;
};

struct speedscope_file {
	VEC(struct speedscope_frame) frames;
	VEC(struct speedscope_profile) profiles;
};

/* Fills a zeroed struct, which must be freed even if this fails. */
int speedscope_parse(struct speedscope_file *parsed, FILE *file, const char *path, struct error *error);
void speedscope_free(struct speedscope_file *parsed);
