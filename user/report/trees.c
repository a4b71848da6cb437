/* The call tree and the tree of callers. Both indent only where the paths branch, so deep stacks fit. */
#include "analysis/calltree.h"
#include "report/report.h"

#define SMALLEST_BRANCH 5 /* In percent. */
#define SMALLEST_CALLER 2
#define SAME_TIME 90 /* A call with this much of its caller's time is just the way down. */
#define LONGEST_CHAIN 12

static void open_tree(struct table *table, const char *share, const char *name, const char *place)
{
	table_column(table, share, COLUMN_NUMBER);
	table_column(table, name, COLUMN_NAME);
	table_column(table, place, COLUMN_PATH);
}

/* "+" starts a branch; a line without it follows from the line above. */
static void add_step(struct table *table, const struct profile *profile, u32 frame, int level, bool branches)
{
	const char *name = profile_string(profile, profile->frames.items[frame].name);

	table_cell(table, style_of(profile, frame),
	           mem_format("%*s%s", 2 * level, branches ? "+ " : "", name));
	table_cell(table, STYLE_PLAIN, describe_place(profile, frame));
}

struct step {
	u32 node;
	int level;
	bool branches;
};

static bool is_branch(const struct calltree_node *nodes, u32 node)
{
	return node && percent_of(nodes[node].total, nodes[0].total) >= SMALLEST_BRANCH;
}

/* The node at which the time that enters `node` first divides, and how many calls down that is. */
static u32 end_of_chain(const struct calltree_node *nodes, u32 node, size_t *calls)
{
	for (*calls = 0;; ++*calls) {
		u32 child = nodes[node].first_child;

		if (!is_branch(nodes, child) || is_branch(nodes, nodes[child].next_sibling) ||
		    percent_of(nodes[child].total, nodes[node].total) < SAME_TIME)
			return node;
		node = child;
	}
}

static void add_chain(struct table *table, const struct profile *profile, const struct calltree_node *nodes,
                      struct step step, u32 end, size_t calls)
{
	table_percent(table, STYLE_STRONG, nodes[step.node].total, nodes[0].total);
	add_step(table, profile, profile->stacks.items[step.node].frame, step.level, step.branches);
	if (calls > 2) {
		table_cell(table, STYLE_PLAIN, mem_string(""));
		table_cell(table, STYLE_FAINT, mem_format("%*s(%zu calls)", 2 * step.level, "", calls - 1));
		table_cell(table, STYLE_PLAIN, mem_string(""));
	}
	for (u32 node = calls > 2 ? end : nodes[step.node].first_child; calls;
	     node = nodes[node].first_child) {
		table_percent(table, STYLE_STRONG, nodes[node].total, nodes[0].total);
		add_step(table, profile, profile->stacks.items[node].frame, step.level, false);
		if (node == end)
			break;
	}
}

void report_call_tree(struct sheet *sheet, struct dataset *dataset)
{
	SCOPED(calltree_free) struct calltree tree;
	VEC(struct step) pending = {0};
	struct table table = {0};

	calltree_init(&tree, dataset,
	              (struct view_options){.frames = FRAMES_PYTHON, .granularity = BY_FUNCTION},
	              ORDER_BY_TOTAL);

	const struct calltree_node *nodes = tree.nodes.items;

	open_tree(&table, "TOTAL", "FUNCTION", "DEFINED AT");
	vec_push(&pending, (struct step){0});
	while (pending.len) {
		struct step step = pending.items[--pending.len];
		size_t first = pending.len;
		size_t calls = 0;
		u32 end = step.node ? end_of_chain(nodes, step.node, &calls) : 0;

		if (step.node)
			add_chain(&table, &dataset->profile, nodes, step, end, calls);
		for (u32 child = nodes[end].first_child; is_branch(nodes, child);
		     child = nodes[child].next_sibling)
			vec_insert(&pending, first, (struct step){child, step.level + 1, true});
		if (pending.len == first + 1)
			vec_last(&pending) = (struct step){vec_last(&pending).node, step.level, false};
	}
	vec_free(&pending);
	sheet_heading(sheet, "Python call tree (branches of 5% or more)");
	table_finish(&table, sheet);
}

struct ascent {
	const struct stats *stats;
	const struct stats_row *function;
	struct table table;
	id_vec chain;
};

static void add_callers(struct ascent *a, int level) /* NOLINT(misc-no-recursion): LONGEST_CHAIN bounds it. */
{
	stats_rows callers = {0};

	stats_callers(a->stats, a->function->frame, &a->chain, &callers);
	while (callers.len > 1 && percent_of(vec_last(&callers).total, a->function->total) < SMALLEST_CALLER)
		callers.len--;
	level += callers.len > 1;
	vec_for(caller, &callers) {
		table_percent(&a->table, STYLE_STRONG, caller->total, a->function->total);
		add_step(&a->table, &a->stats->dataset->profile, caller->frame, level, callers.len > 1);
		vec_push(&a->chain, caller->frame);
		if (a->chain.len < LONGEST_CHAIN &&
		    percent_of(caller->total, a->function->total) >= SMALLEST_BRANCH)
			add_callers(a, level);
		a->chain.len--;
	}
	vec_free(&callers);
}

void report_callers(struct sheet *sheet, const struct stats *stats, const struct stats_row *function)
{
	SCOPED(mem_release) char *label = profile_frame_text(&stats->dataset->profile, function->frame);
	struct ascent ascent = {.stats = stats, .function = function};

	sheet_paragraph(sheet, STYLE_STRONG,
	                mem_format("Callers of %s, which has %.1f%% of the time", label,
	                           percent_of(function->total, stats->whole)));
	open_tree(&ascent.table, "SHARE", "CALLER", "AT");
	add_callers(&ascent, 0);
	table_finish(&ascent.table, sheet);
	vec_free(&ascent.chain);
}
