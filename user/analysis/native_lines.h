/* --native-lines: a native frame becomes a "chain", the frame with its line and then those inlined into it.
 */
#pragma once

#include "analysis/dataset.h"
#include "binary/source_lines.h"

/* Valid for one epoch of the profile. Starts zeroed. */
struct native_lines {
	id_vec chains; /* By frame id: the chain as a stack, or 0 if the frame stays as it is. */
	id_vec frames;
	id_vec links;
};

void native_lines_free(struct native_lines *native);

/* Looks the frame up in its object's DWARF. */
void native_lines_learn(struct native_lines *native, struct profile *profile, u32 frame,
                        struct source_lines *lines);
/* The stack with every frame that was learnt replaced by its chain. */
u32 native_lines_apply(struct native_lines *native, struct profile *profile, u32 stack);

/* Warns of the objects none of whose frames has a line. */
void native_lines_warn(const struct profile *profile);

/* Does both for a whole dataset, from local files whose build ids match, and warns of those it cannot find.
 */
void native_lines_add(struct dataset *dataset);
