/* Native frames under the names that a Python programmer knows. Only views for people use these. */
#pragma once

#include "profile/profile.h"

/*
 * In a root-first list, a built-in takes its Python name, and keeps its symbol as its alias. A function that
 * was compiled from Python becomes a Python frame, whose file is its object. `known` remembers by
 * frame id what each is shown as.
 */
void native_names_apply(id_vec *known, struct profile *profile, id_vec *frames);
/*
 * Drops the nameless frames beneath a named call of the same object, and the C library's beneath any. Each
 * other run of them becomes one frame for its object: "[libz.so.1]".
 */
void native_names_fold(struct profile *profile, id_vec *frames);
/* For a thread that waits for a lock: the C library's frames through which it does so become one, "lock". */
void native_names_say_lock(struct profile *profile, id_vec *frames);
