/* The stacks that a view shows, as a tree. A node is a stack id, and node 0 is the root. */
#pragma once

#include "analysis/stats.h"

struct calltree_node {
	u64 total;
	u32 first_child; /* 0 ends both lists. */
	u32 next_sibling;
};

struct calltree {
	VEC(struct calltree_node) nodes;
};

enum calltree_order {
	ORDER_BY_NAME,
	ORDER_BY_TOTAL, /* Largest first. */
};

void calltree_init(struct calltree *tree, struct dataset *dataset, struct view_options options,
                   enum calltree_order order);
/*
 * The tree of a function's callers: the root is the function, and a node's children call it.
 * Largest first.
 */
void calltree_init_callers(struct calltree *tree, const struct stats *stats, u32 function);
void calltree_free(struct calltree *tree);
