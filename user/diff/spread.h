/*
 * Measures how much a time would vary between two recordings of one steady load, from how it varies within
 * one. Counting samples as independent misses that requests, and so samples, come in bursts.
 */
#pragma once

#include "reading/reading.h"

#define SPREAD_SLICES 24

/* Nanoseconds in each of up to SPREAD_SLICES equal parts of a recording. */
struct spread {
	float slices[SPREAD_SLICES];
	/* A wait for the GIL lands whole on whatever was running. This is the variance that adds. */
	double lumps;
	double runnable; /* Waiting for a CPU, which says more of the host's other work than of the program.
	                  */
};

typedef VEC(struct spread) spread_vec;

/* Fills `totals` with the spread of each of the reading's. Returns how many slices are used, which may be 0.
 */
size_t spread_of_totals(const struct reading *reading, spread_vec *totals);
void spread_add(struct spread *sum, const struct spread *part);
/* The variance of the slices' sum. With `whole`, only that which remains at a given whole time. */
double spread_variance(const struct spread *spread, const struct spread *whole, size_t slices);
