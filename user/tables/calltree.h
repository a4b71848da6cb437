/* The stacks that a view shows, as a tree. Node 0 is the root, and a parent comes before its children. */
#pragma once

#include "tables/stats.h"

struct calltree_node {
	u64 total;
	u32 frame;
	u32 parent;
	u32 first_child; /* 0 ends both lists. */
	u32 next_sibling;
};

struct calltree {
	VEC(struct calltree_node) nodes;
};

struct calltree_options {
	bool by_name; /* Otherwise siblings come largest first. */
	double least; /* A node with a smaller percentage of the whole gets no children. */
};

void calltree_init(struct calltree *tree, const struct reading *reading, struct view_options view,
                   struct calltree_options options);
/* The tree of a function's callers: the root is the function, and a node's children call it. */
void calltree_init_callers(struct calltree *tree, const struct stats *stats, u32 function,
                           struct calltree_options options);
void calltree_free(struct calltree *tree);
