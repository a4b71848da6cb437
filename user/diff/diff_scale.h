/* Puts a diff's two recordings on one scale. For diff.c alone. */
#pragma once

#include "diff/diff_model.h"

/* A busy machine slows everything alike, but seldom by this factor. */
#define DIFF_MACHINE_FACTOR 1.4

/* The time of one function of mine in one Python function that it calls, or else of one Python function, less
 * waits for a CPU. */
struct diff_part {
	double before;
	double after;
};

typedef VEC(struct diff_part) diff_part_vec;

/* Sets the natural scale and the overall times, and leaves the diff on the natural scale. */
void diff_scale_naturally(struct diff *diff);
/* Once the overall change is judged: sets the scale, its basis, and the noise that follows from them. */
void diff_scale_choose(struct diff *diff, const diff_part_vec *parts);

/* The margin of a difference on the present scale. `measured` is a variance to use if it is the larger. */
double diff_margin(const struct diff *diff, double before, double after, double measured, double deviations);
