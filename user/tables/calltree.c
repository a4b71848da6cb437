/* Only the nodes that are large enough to be shown are opened, so a tree stays small whatever the capture. */
#include "tables/calltree.h"

struct path {
	size_t next, end; /* The frames that are not in the tree yet. */
	u64 value;
};

/* The paths that lead through one node. */
struct run {
	u32 node;
	size_t first, count;
};

struct builder {
	const struct profile *profile;
	struct calltree_options options;
	struct calltree *tree;
	id_vec frames; /* Of all paths. */
	VEC(struct path) paths;
	VEC(struct run) runs;
};

static void add_path(struct builder *b, const id_vec *frames, u64 value)
{
	vec_push(&b->paths, (struct path){b->frames.len, b->frames.len + frames->len, value});
	vec_append(&b->frames, frames->items, frames->len);
}

/* 0 if the path has ended. */
static u32 next_frame(const struct builder *b, const struct path *path)
{
	return path->next < path->end ? b->frames.items[path->next] : 0;
}

static int by_next_frame(const void *left, const void *right, void *builder)
{
	return COMPARE(next_frame(builder, left), next_frame(builder, right));
}

static int as_siblings(const void *left, const void *right, void *builder)
{
	const struct builder *b = builder;
	const struct calltree_node *one = &b->tree->nodes.items[((const struct run *)left)->node];
	const struct calltree_node *other = &b->tree->nodes.items[((const struct run *)right)->node];
	const struct profile_frame *frames = b->profile->frames.items;
	int order = b->options.by_name ? 0 : COMPARE(other->total, one->total);

	order = order ? order
	              : strcmp(profile_string(b->profile, frames[one->frame].name),
	                       profile_string(b->profile, frames[other->frame].name));
	order = order ? order : COMPARE(frames[one->frame].line, frames[other->frame].line);
	return order ? order : COMPARE(one->frame, other->frame);
}

static void open_node(struct builder *b, struct run run)
{
	struct path *paths = b->paths.items + run.first;
	size_t first_run = b->runs.len;
	size_t alike = 1;

	while (alike < run.count && by_next_frame(paths, &paths[alike], b) == 0)
		alike++;
	if (alike < run.count)
		qsort_r(paths, run.count, sizeof(*paths), by_next_frame, b);
	for (size_t i = 0, last = 0; i < run.count; i++) {
		u32 frame = next_frame(b, &paths[i]);

		if (!frame)
			continue;
		if (frame != last) {
			vec_push(&b->runs, (struct run){(u32)b->tree->nodes.len, run.first + i, 0});
			vec_push(&b->tree->nodes, (struct calltree_node){.frame = frame, run.node});
		}
		vec_last(&b->tree->nodes).total += paths[i].value;
		vec_last(&b->runs).count++;
		paths[i].next++;
		last = frame;
	}
	qsort_r(b->runs.items + first_run, b->runs.len - first_run, sizeof(struct run), as_siblings, b);
	for (size_t i = b->runs.len; i-- > first_run;) {
		struct calltree_node *nodes = b->tree->nodes.items;

		nodes[b->runs.items[i].node].next_sibling = nodes[run.node].first_child;
		nodes[run.node].first_child = b->runs.items[i].node;
	}
}

/* Frees the builder. */
static void build(struct builder *b)
{
	struct calltree *tree = b->tree;

	*tree = (struct calltree){0};
	vec_cover(&tree->nodes, 0);
	vec_for(path, &b->paths)
		tree->nodes.items->total += path->value;
	vec_push(&b->runs, (struct run){0, 0, b->paths.len});
	while (b->runs.len) {
		struct run run = b->runs.items[--b->runs.len];

		if (run.count && percent_of(tree->nodes.items[run.node].total, tree->nodes.items->total) >=
		                         b->options.least)
			open_node(b, run);
	}
	vec_free(&b->frames);
	vec_free(&b->paths);
	vec_free(&b->runs);
}

void calltree_init(struct calltree *tree, const struct reading *reading, struct view_options view_options,
                   struct calltree_options options)
{
	struct builder b = {reading->profile, options, .tree = tree};
	SCOPED(view_free) struct view view;
	id_vec frames = {0};

	view_init(&view, reading->profile, view_options);
	vec_for(total, &reading->totals) {
		view_list(&view, STACKS_OF(total), &frames);
		add_path(&b, &frames, total->value);
	}
	vec_free(&frames);
	build(&b);
}

void calltree_init_callers(struct calltree *tree, const struct stats *stats, u32 function,
                           struct calltree_options options)
{
	struct builder b = {stats->reading->profile, options, .tree = tree};
	id_vec frames = {0};
	id_vec upwards = {0};

	vec_for(stack, &stats->stacks) {
		if (!stats_ascent(stats, stack->stack, function, &frames))
			continue;
		for (upwards.len = 0; frames.len;)
			vec_push(&upwards, frames.items[--frames.len]);
		add_path(&b, &upwards, stack->total->value);
	}
	vec_free(&frames);
	vec_free(&upwards);
	build(&b);
}

void calltree_free(struct calltree *tree)
{
	vec_free(&tree->nodes);
}
