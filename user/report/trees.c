/* The call tree and the tree of callers. Both indent only where the paths branch, so deep stacks fit. */
#include "analysis/calltree.h"
#include "base/text.h"
#include "report/report.h"

#define SMALLEST_BRANCH 5 /* In percent. */
#define SMALLEST_CALLER 2
#define SMALLEST_OF_MINE 2
#define MOST_PACKAGES 2
#define NEAREST_CALLERS 4

struct step {
	u32 node;
	int level;
	bool branches;
};

struct folding {
	int towards_caller; /* -1 if a chain runs from the root down, and 1 if it runs up. */
	size_t unfolded;    /* So many of its first frames always stay. */
};

static void open_tree(struct table *table, const char *share, const char *name, const char *place)
{
	table_column(table, share, COLUMN_NUMBER);
	table_column(table, name, COLUMN_NAME);
	table_column(table, place, COLUMN_PATH);
}

/* "+" starts a branch; a line without it follows from the line above. */
static void add_step(struct table *table, const struct profile *profile, u32 frame, int level, bool branches)
{
	SCOPED(mem_release) char *name = describe_function(profile, frame);

	table_cell(table, style_of(profile, frame),
	           mem_format("%*s%s", 2 * level, branches ? "+ " : "", name));
	section_place(table, profile, frame);
}

/* Stands for a run of frames that only pass the time on. */
static void add_fold(struct table *table, const struct profile *profile, const u32 *frames, size_t count,
                     int level)
{
	SCOPED(text_vec_free) text_vec packages = {0};
	char *text = mem_format("%*s... %zu frames", 2 * level, "", count);

	for (size_t i = 0; i < count; i++) {
		const struct profile_frame *frame = &profile->frames.items[frames[i]];
		char *package = origin_package(profile_string(profile, frame->file));
		bool is_new = origin_of(frame) > ORIGIN_MINE;

		vec_for(known, &packages)
			is_new &= strcmp(*known, package) != 0;
		if (is_new)
			vec_push(&packages, package);
		else
			free(package);
	}
	for (size_t i = 0; i < MIN(packages.len, MOST_PACKAGES + 1); i++)
		text_append(&text, "%s%s", i ? ", " : " in ",
		            i < MOST_PACKAGES ? packages.items[i] : "others");
	table_cell(table, STYLE_PLAIN, mem_string(""));
	table_cell(table, STYLE_FAINT, text);
	table_cell(table, STYLE_PLAIN, mem_string(""));
}

/* Frames that follow one another, each with its share of `whole`. */
struct chain {
	id_vec frames;
	VEC(u64) values;
};

static void chain_free(struct chain *chain)
{
	vec_free(&chain->frames);
	vec_free(&chain->values);
}

/* The ends stay, and so do my frames, the calls that they make, and markers. Recursion is folded too. */
static bool stays(const struct profile *profile, const id_vec *frames, size_t at, int towards_caller)
{
	if (!at || at + 1 == frames->len)
		return true;

	u32 frame = frames->items[at];
	u32 caller = frames->items[(long)at + towards_caller];

	return frame != caller && (origin_is_mine(profile, frame) || origin_is_mine(profile, caller) ||
	                           profile->frames.items[frame].kind == FRAME_MARKER);
}

static void add_chain(struct table *table, const struct profile *profile, const struct chain *chain,
                      u64 whole, struct step step, struct folding folding)
{
	for (size_t at = 0; at < chain->frames.len; at++) {
		size_t run = 0;

		while (!stays(profile, &chain->frames, at + run, folding.towards_caller))
			run++;
		if (run > 1 && at >= folding.unfolded) {
			add_fold(table, profile, chain->frames.items + at, run, step.level);
			at += run;
		}
		table_percent(table, STYLE_STRONG, chain->values.items[at], whole);
		add_step(table, profile, chain->frames.items[at], step.level, step.branches && !at);
	}
}

/* Whether each node is shown: it has much of the time, or it leads to a function of mine that has some. */
static u8 *choose_branches(const struct profile *profile, const struct calltree *tree)
{
	const struct calltree_node *nodes = tree->nodes.items;
	u8 *shown = mem_alloc(tree->nodes.len, 1);

	for (u32 node = (u32)tree->nodes.len - 1; node; node--) {
		bool is_mine = origin_is_mine(profile, profile->stacks.items[node].frame);

		shown[node] |= percent_of(nodes[node].total, nodes[0].total) >=
		               (is_mine ? SMALLEST_OF_MINE : SMALLEST_BRANCH);
		shown[profile->stacks.items[node].caller] |= shown[node];
	}
	return shown;
}

static void list_branches(const struct calltree *tree, const u8 *shown, u32 node, id_vec *children)
{
	children->len = 0;
	for (u32 child = tree->nodes.items[node].first_child; child;
	     child = tree->nodes.items[child].next_sibling)
		if (shown[child])
			vec_push(children, child);
}

/* These say what their caller was doing, which at the root is native code that the tree leaves out. */
static bool needs_a_caller(const struct profile_frame *frame)
{
	return frame->marker == MARKER_SLEEPING || frame->marker == MARKER_RUNNABLE ||
	       frame->marker == MARKER_GIL_WAIT || frame->marker == MARKER_GC;
}

/* Replaces `children` with the nodes at which the paths below the step divide. */
static void add_descent(struct table *table, struct profile *profile, const struct calltree *tree,
                        const u8 *shown, struct step step, id_vec *children)
{
	SCOPED(chain_free) struct chain chain = {0};

	for (u32 node = step.node;; node = children->items[0]) {
		if (node && !profile->stacks.items[node].caller &&
		    needs_a_caller(profile_leaf(profile, node))) {
			vec_push(&chain.frames, profile_add_marker(profile, MARKER_NO_PYTHON, NULL));
			vec_push(&chain.values, tree->nodes.items[node].total);
		}
		if (node) {
			vec_push(&chain.frames, profile->stacks.items[node].frame);
			vec_push(&chain.values, tree->nodes.items[node].total);
		}
		list_branches(tree, shown, node, children);
		if (children->len != 1)
			break;
	}
	add_chain(table, profile, &chain, tree->nodes.items[0].total, step, (struct folding){-1, 0});
}

void report_call_tree(struct sheet *sheet, struct dataset *dataset, enum view_frames frames)
{
	SCOPED(calltree_free) struct calltree tree;
	VEC(struct step) pending = {0};
	struct table table = {0};
	id_vec children = {0};

	calltree_init(&tree, dataset,
	              (struct view_options){.frames = frames == FRAMES_MINE ? FRAMES_MINE : FRAMES_PYTHON,
	                                    .granularity = BY_FUNCTION},
	              ORDER_BY_TOTAL);

	SCOPED(mem_release) u8 *shown = choose_branches(&dataset->profile, &tree);

	open_tree(&table, "TOTAL", "FUNCTION", "DEFINED AT");
	vec_push(&pending, (struct step){0});
	while (pending.len) {
		struct step step = pending.items[--pending.len];

		add_descent(&table, &dataset->profile, &tree, shown, step, &children);
		while (children.len)
			vec_push(&pending,
			         (struct step){children.items[--children.len], step.level + 1, true});
	}
	vec_free(&pending);
	vec_free(&children);
	sheet_heading(sheet, "Python call tree (branches of 5% or more, and of 2% to my code)");
	table_finish(&table, sheet);
}

/* Replaces `callers` with those above the chain that are worth a row. Returns the time of the others. */
static u64 list_callers(const struct stats *stats, const struct stats_row *function, const id_vec *path,
                        stats_rows *callers)
{
	u64 others = 0;

	stats_callers(stats, function->frame, path, callers);
	while (callers->len > 1 && percent_of(vec_last(callers).total, function->total) < SMALLEST_CALLER)
		others += callers->items[--callers->len].total;
	return others;
}

struct ascent {
	const struct stats *stats;
	const struct stats_row *function;
	struct table table;
	id_vec path; /* From the function's caller up to the frame in hand. */
};

static void add_note(struct ascent *a, u64 value, int level, const char *text)
{
	table_percent(&a->table, STYLE_FAINT, value, a->function->total);
	table_cell(&a->table, STYLE_FAINT, mem_format("%*s%s", 2 * level, "", text));
	table_cell(&a->table, STYLE_PLAIN, mem_string(""));
}

/* NOLINTNEXTLINE(misc-no-recursion): each level has SMALLEST_CALLER percent less of the time. */
static void add_callers(struct ascent *a, const struct stats_row *first, int level)
{
	SCOPED(chain_free) struct chain chain = {0};
	size_t depth = a->path.len;
	stats_rows callers = {0};
	u64 others;

	for (const struct stats_row *caller = first;; caller = callers.items) {
		if (caller) {
			vec_push(&chain.frames, caller->frame);
			vec_push(&chain.values, caller->total);
			vec_push(&a->path, caller->frame);
		}
		others = list_callers(a->stats, a->function, &a->path, &callers);
		if (callers.len != 1 || percent_of(others, a->function->total) >= SMALLEST_CALLER)
			break;
	}
	add_chain(&a->table, &a->stats->dataset->profile, &chain, a->function->total,
	          (struct step){.level = level, .branches = first != NULL},
	          (struct folding){1, NEAREST_CALLERS - MIN(depth, NEAREST_CALLERS)});
	vec_for(caller, &callers) {
		if (percent_of(caller->total, a->function->total) >= SMALLEST_CALLER)
			add_callers(a, caller, level + 1);
		else
			others += caller->total;
	}
	if (others)
		add_note(a, others, level + 1, "+ others, each under 2%");
	a->path.len = depth;
	vec_free(&callers);
}

void report_callers(struct sheet *sheet, const struct stats *stats, const struct stats_row *function)
{
	SCOPED(mem_release) char *label = describe_frame(&stats->dataset->profile, function->frame);
	struct ascent ascent = {.stats = stats, .function = function};

	sheet_paragraph(sheet, STYLE_STRONG,
	                mem_format("Callers of %s, which has %.1f%% of the time", label,
	                           percent_of(function->total, stats->whole)));
	open_tree(&ascent.table, "SHARE", "CALLER", "AT");
	add_callers(&ascent, NULL, 0);
	if (!ascent.table.cells.len)
		add_note(&ascent, function->total, 0, "none: it is the outermost frame");
	table_finish(&ascent.table, sheet);
	vec_free(&ascent.path);
}
