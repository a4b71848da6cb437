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

static void add_value(struct calltree *tree, u32 node, u64 value)
{
	vec_cover(&tree->nodes, node);
	tree->nodes.items[node].total += value;
}

static void link_nodes(struct calltree *tree, const struct profile *profile, enum calltree_order order)
{
	VEC(struct sibling) siblings = {0};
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

void calltree_init(struct calltree *tree, struct dataset *dataset, struct view_options options,
                   enum calltree_order order)
{
	SCOPED(view_free) struct view view;

	*tree = (struct calltree){0};
	add_value(tree, 0, 0);
	view_init(&view, &dataset->profile, options);
	vec_for(total, &dataset->totals)
		add_value(tree, view_stack(&view, total->thread, total->stack),
		          dataset_value(dataset, total));
	link_nodes(tree, &dataset->profile, order);
}

void calltree_init_callers(struct calltree *tree, const struct stats *stats, u32 function)
{
	struct profile *profile = &stats->dataset->profile;
	id_vec frames = {0};

	*tree = (struct calltree){0};
	add_value(tree, 0, 0);
	vec_for(stack, &stats->stacks) {
		u32 node = 0;

		if (!stats_ascent(stats, stack->stack, function, &frames))
			continue;
		while (frames.len)
			node = profile_add_stack(profile, node, frames.items[--frames.len]);
		add_value(tree, node, stack->value);
	}
	link_nodes(tree, profile, ORDER_BY_TOTAL);
	vec_free(&frames);
}

void calltree_free(struct calltree *tree)
{
	vec_free(&tree->nodes);
}
