#include "analysis/calltree.h"

struct sibling {
	u64 total; /* 0 when names decide. */
	const char *name;
	u32 line;
	u32 node;
};

static int compare_siblings(const void *left, const void *right)
{
	const struct sibling *a = left;
	const struct sibling *b = right;

	if (a->total != b->total)
		return COMPARE(b->total, a->total);
	if (a->name != b->name)
		return strcmp(a->name, b->name);
	return a->line != b->line ? COMPARE(a->line, b->line) : COMPARE(a->node, b->node);
}

void calltree_init(struct calltree *tree, struct dataset *dataset, struct view_options options,
                   enum calltree_order order)
{
	struct profile *profile = &dataset->profile;
	SCOPED(view_free) struct view view;
	VEC(struct sibling) siblings = {0};

	*tree = (struct calltree){0};
	vec_cover(&tree->nodes, 0);
	view_init(&view, profile, options);
	vec_for(total, &dataset->totals) {
		u32 node = view_stack(&view, total->thread, total->stack);

		vec_cover(&tree->nodes, node);
		tree->nodes.items[node].total += dataset_value(dataset, total);
	}

	struct calltree_node *nodes = tree->nodes.items;

	/* A caller's id is smaller than its callees', so each total is complete when it is passed up. */
	for (u32 node = (u32)tree->nodes.len - 1; node; node--) {
		const struct profile_frame *frame = profile_leaf(profile, node);

		if (!nodes[node].total)
			continue;
		nodes[profile->stacks.items[node].caller].total += nodes[node].total;
		vec_push(&siblings,
		         (struct sibling){order == ORDER_BY_TOTAL ? nodes[node].total : 0,
		                          profile_string(profile, frame->name), frame->line, node});
	}
	vec_sort(&siblings, compare_siblings);
	while (siblings.len) {
		u32 node = siblings.items[--siblings.len].node;
		struct calltree_node *parent = &nodes[profile->stacks.items[node].caller];

		nodes[node].next_sibling = parent->first_child;
		parent->first_child = node;
	}
	vec_free(&siblings);
}

void calltree_free(struct calltree *tree)
{
	vec_free(&tree->nodes);
}
