/* The call tree and the tree of callers. Both indent only where the paths branch, so deep stacks fit. */
#include "base/text.h"
#include "report/report.h"
#include "tables/calltree.h"

#define SMALLEST_BRANCH 5 /* In percent. */
#define SMALLEST_THAT_MATTERS 2
#define MOST_PACKAGES 2
#define NEAREST_CALLERS 4

struct step {
	u32 node;
	int level;
	bool branches;
	u64 others; /* If not 0, the step is only a note of so much time in small callers. */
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

/* These say what their caller was doing, which at the root is native code that the tree leaves out. */
static bool needs_a_caller(const struct profile_frame *frame)
{
	return frame->marker == MARKER_SLEEPING || frame->marker == MARKER_RUNNABLE ||
	       frame->marker == MARKER_GIL_WAIT || frame->marker == MARKER_GC;
}

/* One tree on its way into a table. */
struct drawing {
	struct profile *profile;
	struct calltree tree;
	bool goes_up; /* It is a tree of callers. */
	u8 *shown;    /* By node. */
	struct table table;
};

/* A node is shown if it has much of the time, or leads to a function of mine that has some. */
static void choose_branches(struct drawing *d)
{
	const struct calltree_node *nodes = d->tree.nodes.items;

	d->shown = mem_alloc(d->tree.nodes.len, 1);
	for (u32 node = (u32)d->tree.nodes.len - 1; node; node--) {
		bool matters = d->goes_up || origin_is_mine(d->profile, nodes[node].frame);

		d->shown[node] |= percent_of(nodes[node].total, nodes[0].total) >=
		                  (matters ? SMALLEST_THAT_MATTERS : SMALLEST_BRANCH);
		d->shown[nodes[node].parent] |= d->shown[node];
	}
}

/* Returns the time of the children that are not shown. */
static u64 list_branches(const struct drawing *d, u32 node, id_vec *children)
{
	const struct calltree_node *nodes = d->tree.nodes.items;
	u64 others = 0;

	children->len = 0;
	for (u32 child = nodes[node].first_child; child; child = nodes[child].next_sibling) {
		if (d->shown[child])
			vec_push(children, child);
		else
			others += nodes[child].total;
	}
	return others;
}

static void add_note(struct drawing *d, u64 value, int level, const char *text)
{
	table_percent(&d->table, STYLE_FAINT, value, d->tree.nodes.items[0].total);
	table_cell(&d->table, STYLE_FAINT, mem_format("%*s%s", 2 * level, "", text));
	table_cell(&d->table, STYLE_PLAIN, mem_string(""));
}

/* Follows the step until the paths divide. Returns the time of the small callers there, if it is worth a row.
 */
static u64 add_path(struct drawing *d, struct step step, id_vec *children)
{
	const struct calltree_node *nodes = d->tree.nodes.items;
	SCOPED(chain_free) struct chain chain = {0};
	u64 others = 0;

	if (!d->goes_up && step.node && !nodes[step.node].parent &&
	    needs_a_caller(&d->profile->frames.items[nodes[step.node].frame])) {
		vec_push(&chain.frames, profile_add_marker(d->profile, MARKER_NO_PYTHON, NULL));
		vec_push(&chain.values, nodes[step.node].total);
	}
	for (u32 node = step.node;; node = children->items[0]) {
		if (node) {
			vec_push(&chain.frames, nodes[node].frame);
			vec_push(&chain.values, nodes[node].total);
		}
		others = list_branches(d, node, children);
		if (!d->goes_up || percent_of(others, nodes[0].total) < SMALLEST_THAT_MATTERS)
			others = 0;
		if (children->len != 1 || others)
			break;
	}
	add_chain(&d->table, d->profile, &chain, nodes[0].total, step,
	          (struct folding){d->goes_up ? 1 : -1, d->goes_up && step.level <= 1 ? NEAREST_CALLERS : 0});
	return others;
}

/* Frees the drawing. */
static void draw(struct drawing *d, struct sheet *sheet)
{
	VEC(struct step) pending = {0};
	id_vec children = {0};

	choose_branches(d);
	vec_push(&pending, (struct step){0});
	while (pending.len) {
		struct step step = pending.items[--pending.len];

		if (step.others) {
			add_note(d, step.others, step.level, "+ others, each under 2%");
			continue;
		}

		u64 others = add_path(d, step, &children);

		if (others)
			vec_push(&pending, (struct step){.level = step.level + 1, .others = others});
		while (children.len)
			vec_push(&pending,
			         (struct step){children.items[--children.len], step.level + 1, true, 0});
	}
	if (d->goes_up && !d->table.cells.len)
		add_note(d, d->tree.nodes.items[0].total, 0, "none: it is the outermost frame");
	table_finish(&d->table, sheet);
	vec_free(&pending);
	vec_free(&children);
	calltree_free(&d->tree);
	free(d->shown);
}

void report_call_tree(struct sheet *sheet, const struct reading *reading)
{
	struct drawing drawing = {.profile = reading->profile};

	calltree_init(&drawing.tree, reading,
	              (struct view_options){.frames = reading->view.frames == FRAMES_MINE ? FRAMES_MINE
	                                                                                  : FRAMES_PYTHON,
	                                    .granularity = BY_FUNCTION},
	              (struct calltree_options){.least = SMALLEST_THAT_MATTERS});
	sheet_heading(sheet, "Python call tree (branches of 5% or more, and of 2% to my code)");
	open_tree(&drawing.table, "TOTAL", "FUNCTION", "DEFINED AT");
	draw(&drawing, sheet);
}

void report_callers(struct sheet *sheet, const struct stats *stats, const struct stats_row *function)
{
	struct drawing drawing = {.profile = stats->reading->profile, .goes_up = true};
	SCOPED(mem_release) char *label = describe_frame(drawing.profile, function->frame);

	calltree_init_callers(&drawing.tree, stats, function->frame,
	                      (struct calltree_options){.least = SMALLEST_THAT_MATTERS});
	sheet_paragraph(sheet, STYLE_STRONG,
	                mem_format("Callers of %s, which has %.1f%% of the time", label,
	                           percent_of(function->total, stats->whole)));
	open_tree(&drawing.table, "SHARE", "CALLER", "AT");
	draw(&drawing, sheet);
}
