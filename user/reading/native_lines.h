/* --native-lines: a native frame becomes a "chain", the frame with its line and then those inlined into it.
 */
#pragma once

#include "binary/source_lines.h"
#include "profile/profile.h"

/* Valid for one epoch of the profile. Starts zeroed. */
struct native_lines {
	id_vec chains; /* By frame id: the chain as a stack, or 0 if the frame stays as it is. */
};

void native_lines_free(struct native_lines *native);

/* Looks the frame up in its object's DWARF. */
void native_lines_learn(struct native_lines *native, struct profile *profile, u32 frame,
                        struct source_lines *lines);
/* The stack with every frame that was learnt replaced by its chain. */
u32 native_lines_apply(const struct native_lines *native, struct profile *profile, u32 stack);

/* Warns of the objects none of whose frames has a line. */
void native_lines_warn(const struct profile *profile);

/* Learns every frame from the local files whose build ids match, and warns of those that it cannot find. */
void native_lines_learn_all(struct native_lines *native, struct profile *profile);
