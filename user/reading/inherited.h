/*
 * With --classes, a library's method may run for a class of mine, such as a view that defines no method at
 * all. Such a class gets a frame of its own, above the first of those methods.
 *
 * A line of mine says more than a class, so the class is charged only if it tells the work apart: a framework
 * has called it, or a line of mine that calls several such classes.
 */
#pragma once

#include "profile/profile.h"

/* Zeroed to start with. The profile's frames must be marked. */
struct inheritors {
	id_vec called; /* By the frame of a line of mine: the one such class that it calls, or SEVERAL. */
	bool is_ready;
	bool has_any;
};

void inheritors_free(struct inheritors *inheritors);
/* Takes one thread's frames, root first. */
void inheritors_insert(struct inheritors *inheritors, struct profile *profile, id_vec *frames);
