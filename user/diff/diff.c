#include "diff/diff.h"

#include <math.h>

#include "diff/diff_requests.h"
#include "diff/diff_scale.h"
#include "diff/spread.h"
#include "tables/mine.h"

/* The chance that sampling alone makes any row stand out, and again any row of mine. */
#define FALSE_ALARM_RATE 0.001
/* Interrupts and preemption come with the host's other work, and may add this much of the whole time. */
#define HOST_SHARE 0.005
/* The whole times of two equal runs differ by about this much on a shared machine. */
#define OVERALL_MARGIN 0.15
/* Rows with fewer samples than this can never stand out, so they do not raise the bar for the others. */
#define FEWEST_SAMPLES 10

struct row_spread {
	struct spread of[MEASURE_COUNT];
	size_t counted; /* The last stack that went into its total. */
};

struct side {
	const struct reading *source;
	enum match_side pid;
	id_vec positions; /* Of each of the source's totals, in the merged reading. */
	struct stats stats;
	struct mine mine;
	size_t slices;
	struct spread whole;
	VEC(struct row_spread) spreads; /* By row, plus one. */
};

struct builder {
	struct diff *diff;
	struct side sides[2];
	id_vec rows; /* By frame id: the row's position, plus one. */
	diff_part_vec parts;
	struct hashmap part_ids;
};

static void set_time(struct diff_change *change, const struct side *side, u64 value)
{
	*(side->pid == MATCH_BEFORE ? &change->before : &change->after) = (double)value;
}

static bool by_line(const struct diff *diff)
{
	return diff->options.view.granularity == BY_LINE;
}

static void add_rows(struct builder *b, struct side *side)
{
	struct diff *diff = b->diff;

	stats_init(&side->stats, &diff->merged,
	           (struct stats_options){.frames = FRAMES_ALL, .pid = side->pid});
	mine_init(&side->mine, &side->stats);
	vec_cover(&b->rows, diff->merged.profile->frames.len);
	vec_for(from, by_line(diff) ? &side->stats.lines : &side->stats.functions) {
		u32 *position = &b->rows.items[from->frame];

		if (!*position) {
			vec_push(&diff->rows, (struct diff_row){.frame = from->frame,
			                                        .is_python = from->is_python,
			                                        .is_mine = origin_is_mine(
			                                                diff->merged.profile, from->frame)});
			*position = (u32)diff->rows.len;
		}
		set_time(&diff->rows.items[*position - 1].self, side, from->self);
		set_time(&diff->rows.items[*position - 1].total, side, from->total);
	}
	vec_for(from, by_line(diff) ? &side->mine.lines : &side->mine.functions)
		set_time(&diff->rows.items[b->rows.items[from->frame] - 1].charged, side, from->value);
}

/* The position, plus one, of the row that a frame of the side's stacks counts towards; 0 for no frame. */
static u32 row_of(const struct builder *b, const struct side *side, u32 frame)
{
	if (!frame)
		return 0;
	return b->rows.items[by_line(b->diff) ? frame : side->stats.function_of.items[frame]];
}

static void add_stack(struct builder *b, struct side *side, const struct stats_stack *stack,
                      const id_vec *frames, const struct spread *spread)
{
	struct profile *profile = b->diff->merged.profile;
	const struct read_total *total = stack->total;
	struct blame blame = blame_frames(profile, frames, total->state);
	struct blame_mine own = blame_mine(profile, frames->items, frames->len);
	u32 mine = row_of(b, side, own.line);
	u32 python = row_of(
	        b, side, blame.python ? blame.python : profile_add_marker(profile, MARKER_NO_PYTHON, NULL));
	/* Time moves between native functions by chance, so those make no parts of their own. */
	u32 call = profile->frames.items[own.call].kind == FRAME_PYTHON ? row_of(b, side, own.call) : 0;
	u32 *id = hashmap_put(&b->part_ids, (u32[]){mine, mine ? call : python});
	size_t serial = (size_t)(stack - side->stats.stacks.items) + 1;

	if (!*id) {
		vec_push(&b->parts, (struct diff_part){0});
		*id = (u32)b->parts.len;
	}
	*(side->pid == MATCH_BEFORE ? &b->parts.items[*id - 1].before : &b->parts.items[*id - 1].after) +=
	        total->state == STATE_RUNNABLE ? 0 : (double)total->value;

	if (total->state == STATE_SLEEPING) {
		struct diff_waits *waits =
		        &b->diff->rows.items[(mine ? mine : python) - 1].waits[side->pid == MATCH_AFTER];

		waits->time += (double)total->value;
		waits->count += total->waits;
	}

	struct row_spread *spreads = side->spreads.items;

	spread_add(&side->whole, spread);
	spread_add(&spreads[mine].of[MEASURE_CHARGED], spread);
	spread_add(&spreads[python].of[MEASURE_SELF], spread);
	spread_add(&spreads[row_of(b, side, blame.leaf)].of[MEASURE_SELF], spread);
	for (size_t i = 0; i < frames->len; i++) {
		struct row_spread *row = &spreads[row_of(b, side, frames->items[i])];

		if (row->counted != serial)
			spread_add(&row->of[MEASURE_TOTAL], spread);
		row->counted = serial;
	}
}

static void add_stacks(struct builder *b, struct side *side)
{
	const struct reading *merged = &b->diff->merged;
	spread_vec of_source = {0};
	spread_vec of_merged = {0};
	id_vec frames = {0};

	side->slices = spread_of_totals(side->source, &of_source);
	/* A whole run's phases are the same in the next run, however uneven they are. */
	if (b->diff->whole_runs)
		side->slices = 0;
	vec_cover(&of_merged, merged->totals.len);
	vec_cover(&side->spreads, b->diff->rows.len);
	for (size_t i = 0; i < side->positions.len; i++)
		spread_add(&of_merged.items[side->positions.items[i]], &of_source.items[i]);
	vec_for(stack, &side->stats.stacks) {
		profile_unfold(merged->profile, stack->stack, &frames);
		add_stack(b, side, stack, &frames, &of_merged.items[stack->total->source]);
	}
	b->diff->runnable[side->pid == MATCH_AFTER] = side->whole.runnable / (double)side->source->weight;
	vec_free(&of_source);
	vec_free(&of_merged);
	vec_free(&frames);
}

/* How many standard deviations keep the false alarms of all rows together to their rate (Bonferroni). */
static double deviations_needed(const struct diff *diff, bool mine_only)
{
	double tests = 1;
	int hundredths = 300;

	vec_for(row, &diff->rows)
		tests += (row->is_mine || !mine_only) &&
		         row->total.before / diff->noise.before +
		                         row->total.after / dataset_quantum(diff->after->dataset) >=
		                 FEWEST_SAMPLES;
	while (erfc(hundredths / 100.0 / M_SQRT2) * tests > FALSE_ALARM_RATE)
		hundredths++;
	return hundredths / 100.0;
}

static void decide(struct diff_change *change, double margin)
{
	change->margin = margin;
	if (diff_size(change) <= margin)
		change->verdict = VERDICT_NOISE;
	else
		change->verdict = change->after > change->before ? VERDICT_SLOWER : VERDICT_FASTER;
}

static void judge_overall(struct builder *b)
{
	struct diff *diff = b->diff;
	struct diff_change *overall = &diff->overall;
	double measured =
	        spread_variance(&b->sides[0].whole, NULL, b->sides[0].slices) +
	        spread_variance(&b->sides[1].whole, NULL, b->sides[1].slices) * diff->scale * diff->scale;
	/* A whole run is sampled at even steps from end to end, so its count is no matter of chance. */
	double margin = diff->whole_runs ? 3 * (diff->noise.before + diff->noise.after)
	                                 : diff_margin(diff, overall->before, overall->after * diff->scale,
	                                               measured, 3);

	overall->after *= diff->scale;
	decide(overall, MAX(margin, OVERALL_MARGIN * overall->before));
}

static void judge_row(struct builder *b, size_t position)
{
	struct diff *diff = b->diff;
	struct diff_row *row = &diff->rows.items[position];
	bool follows_load = diff->basis == BASIS_UNCHANGED || diff->basis == BASIS_TRAFFIC ||
	                    diff->options.scaling == SCALE_TOTAL;

	for (enum diff_measure measure = 0; measure < MEASURE_COUNT; measure++) {
		struct diff_change *change = diff_change_of(row, measure);
		double measured = 0;
		double lumps = 0;
		double runnable = 0;

		for (const struct side *side = b->sides; side < b->sides + 2; side++) {
			const struct spread *spread = &side->spreads.items[position + 1].of[measure];
			double factor = side->pid == MATCH_AFTER ? diff->scale * diff->scale : 1;

			measured += factor *
			            spread_variance(spread, follows_load ? &side->whole : NULL, side->slices);
			lumps += factor * spread->lumps;
			runnable += spread->runnable * (side->pid == MATCH_AFTER ? diff->scale : -1);
		}
		change->after *= diff->scale;
		if (lumps > 0)
			measured = MAX(measured, lumps + change->before * diff->noise.before +
			                                 change->after * diff->noise.after);

		double deviations = row->is_mine ? diff->noise.mine_deviations : diff->noise.deviations;
		double excused = MAX(0, change->after > change->before ? runnable : -runnable);

		decide(change,
		       diff_margin(diff, change->before, change->after, measured, deviations) + excused);
	}
}

/*
 * Where its heap happens to lie can move several percent of a run from one of the interpreter's functions to
 * another. So in a Python program a native change counts only if Python functions show half of it too.
 */
static void discount_native(struct diff *diff)
{
	double limit[VERDICT_NOISE + 1] = {0}; /* By verdict: a larger change is noise. */
	double in_self[VERDICT_NOISE + 1] = {0};
	double in_python = 0;

	vec_for(row, &diff->rows) {
		if (diff->merged.profile->frames.items[row->frame].kind == FRAME_PYTHON)
			in_python += row->self.before;
		if (!row->is_python)
			continue;
		in_self[row->self.verdict] += diff_size(&row->self);
		limit[row->self.verdict] = MAX(limit[row->self.verdict], 2 * in_self[row->self.verdict]);
		limit[row->total.verdict] = MAX(limit[row->total.verdict], 2 * diff_size(&row->total));
	}
	if (in_python < (double)diff->before->weight / 2)
		limit[VERDICT_SLOWER] = limit[VERDICT_FASTER] =
		        (double)diff->before->weight + (double)diff->after->weight * diff->scale;
	vec_for(row, &diff->rows) {
		if (diff_size(&row->self) > limit[row->self.verdict])
			row->self.verdict = VERDICT_NOISE;
		if (diff_size(&row->total) > limit[row->total.verdict])
			row->total.verdict = VERDICT_NOISE;
	}
}

/* An overall change that no function explains, and that a busy machine could cause, is stated but not judged.
 */
static void discount_overall(struct diff *diff)
{
	struct diff_change *overall = &diff->overall;
	const struct diff_change *change;

	if (overall->verdict != VERDICT_NOISE && !diff_leader(diff, overall->verdict, 0, &change))
		decide(overall, MAX(overall->margin,
		                    (DIFF_MACHINE_FACTOR - 1) * MIN(overall->before, overall->after)));
}

/* Gives each row of mine the line whose charge moved furthest in the row's direction. */
static void find_lines(struct builder *b)
{
	struct diff *diff = b->diff;
	SCOPED(mem_release) double *moved = mem_alloc(diff->merged.profile->frames.len, sizeof(double));
	SCOPED(mem_release) double *most = mem_alloc(diff->rows.len + 1, sizeof(double));

	for (const struct side *side = b->sides; side < b->sides + 2; side++)
		vec_for(line, &side->mine.lines)
			moved[line->frame] +=
			        (double)line->value * (side->pid == MATCH_AFTER ? diff->scale : -1);
	for (const struct side *side = b->sides; side < b->sides + 2; side++) {
		vec_for(line, &side->mine.lines) {
			u32 position = row_of(b, side, line->frame);
			struct diff_row *row = &diff->rows.items[position - 1];
			bool grew = row->charged.after > row->charged.before;
			double size = grew ? moved[line->frame] : -moved[line->frame];

			if (grew == (side->pid == MATCH_AFTER) && size > most[position]) {
				most[position] = size;
				row->line = line->frame;
				row->call = line->call;
			}
		}
	}
}

int diff_compare(const struct diff_change *a, const struct diff_change *b)
{
	return a->verdict != b->verdict ? COMPARE(a->verdict, b->verdict)
	                                : COMPARE(diff_size(b), diff_size(a));
}

static int by_importance(const void *left, const void *right)
{
	const struct diff_row *a = left;
	const struct diff_row *b = right;
	int order = a->is_python != b->is_python ? COMPARE(b->is_python, a->is_python)
	                                         : diff_compare(&a->self, &b->self);

	return order ? order : COMPARE(a->frame, b->frame);
}

static void builder_free(struct builder *b)
{
	for (struct side *side = b->sides; side < b->sides + 2; side++) {
		vec_free(&side->positions);
		vec_free(&side->spreads);
		stats_free(&side->stats);
		mine_free(&side->mine);
	}
	vec_free(&b->rows);
	vec_free(&b->parts);
	hashmap_free(&b->part_ids);
}

void diff_init(struct diff *diff, const struct reading *before, const struct reading *after,
               struct diff_options options)
{
	SCOPED(builder_free)
	struct builder b = {
	        .diff = diff,
	        .sides = {{.source = before, .pid = MATCH_BEFORE}, {.source = after, .pid = MATCH_AFTER}},
	        .part_ids = HASHMAP(u32[2], u32)};

	*diff = (struct diff){.before = before, .after = after, .options = options};
	dataset_init(&diff->matched, NULL, false);
	match_readings(&diff->matched, before, after, options.view.frames, &b.sides[0].positions,
	               &b.sides[1].positions);
	reading_as_is(&diff->merged, &diff->matched);
	diff_requests_compare(diff);
	diff_scale_naturally(diff);
	add_rows(&b, &b.sides[0]);
	add_rows(&b, &b.sides[1]);
	add_stacks(&b, &b.sides[0]);
	add_stacks(&b, &b.sides[1]);
	diff->noise.deviations = deviations_needed(diff, false);
	diff->noise.mine_deviations = deviations_needed(diff, true);
	diff->noise.least = HOST_SHARE * (double)before->weight;
	judge_overall(&b);
	diff_scale_choose(diff, &b.parts);
	for (size_t i = 0; i < diff->rows.len; i++)
		judge_row(&b, i);
	discount_native(diff);
	diff_requests_discount(diff);
	discount_overall(diff);
	find_lines(&b);
	vec_sort(&diff->rows, by_importance);
}

void diff_free(struct diff *diff)
{
	reading_free(&diff->merged);
	dataset_free(&diff->matched);
	vec_free(&diff->rows);
	diff_requests_free(diff);
}

double diff_impact(const struct diff *diff, const struct diff_change *change)
{
	return 100 * (change->after - change->before) / (double)diff->before->weight;
}

double diff_resolution(const struct diff *diff)
{
	double half = (double)diff->before->weight / 2;

	return 50 * diff_margin(diff, half, half, 0, diff->noise.mine_deviations) / half;
}

const char *diff_verdict_name(enum diff_verdict verdict)
{
	static const char *const names[] = {"slower", "faster", "noise"};

	return names[verdict];
}
