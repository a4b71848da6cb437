/* Native frames under the names that a Python programmer knows. Only views for people use these. */
#pragma once

#include "analysis/call_glue.h"

/* Zeroed to start with. */
struct native_names {
	struct call_glue glue;
	id_vec known; /* By frame id: what it is shown as. */
};

void native_names_free(struct native_names *names);

/*
 * In a root-first list, a built-in takes its Python name, and keeps its symbol as its alias. A function that
 * was compiled from Python becomes a Python frame, whose file is its object.
 */
void native_names_apply(struct native_names *names, struct profile *profile, id_vec *frames);
/*
 * Drops the nameless frames beneath a named call of the same object, and the C library's beneath any. Each
 * other run of them becomes one frame for its object: "[libz.so.1]".
 */
void native_names_fold(struct native_names *names, struct profile *profile, id_vec *frames);

/* Gives each profile's native frames the Python names that the other knows for their symbols. */
void native_names_share(struct profile *one, struct profile *other);
