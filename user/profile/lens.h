/*
 * Reads recorded samples in the profile's mode, whichever mode they were recorded in. What comes out has one
 * stack and one weight, which is all that a view or a format needs to know.
 */
#pragma once

#include "profile/profile.h"

/* Zeroed to start with. */
struct lens {
	struct hashmap joined; /* From a waiter's stack and a holder's to the one that is shown. */
	u32 epoch;
};

void lens_free(struct lens *lens);
/* Returns false if the mode leaves the sample out. It may add stacks to the profile. */
bool lens_apply(struct lens *lens, struct profile *profile, struct sample *sample);
