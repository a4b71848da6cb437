#include "analysis/diff.h"

#include <math.h>

#include "analysis/stats.h"

/* The chance that sampling alone makes any row of a diff stand out. */
#define FALSE_ALARM_RATE 0.002
/* Two runs of one program differ however many samples they have: caches, clock rates, neighbours. */
#define RUN_TO_RUN_DEVIATION 0.01
/* Interrupts and preemption come with the host's other work, and may add this much of the whole time. */
#define HOST_SHARE 0.005
/* Rows with fewer samples than this can never stand out, so they do not raise the bar for the others. */
#define FEWEST_SAMPLES 10
/* A scale needs this share of both recordings to stand on. */
#define SMALLEST_REFERENCE 0.1

struct times {
	double before;
	double after;
};

static double period_of(const struct dataset *dataset)
{
	return (double)dataset->profile.info.period;
}

static void add_rows(struct diff *diff, enum match_side side, struct hashmap *positions)
{
	const struct dataset *source = side == MATCH_BEFORE ? diff->before : diff->after;
	SCOPED(stats_free) struct stats stats;

	stats_init(&stats, &diff->merged, (struct stats_options){.frames = FRAMES_ALL, .pid = side});
	vec_for(from, diff->options.view.granularity == BY_LINE ? &stats.lines : &stats.functions) {
		u32 *position = hashmap_put(positions, &from->frame);

		if (!*position) {
			vec_push(&diff->rows,
			         (struct diff_row){.frame = from->frame, .is_python = from->is_python});
			*position = (u32)diff->rows.len;
		}

		struct diff_row *row = &diff->rows.items[*position - 1];

		*(side == MATCH_BEFORE ? &row->self.before : &row->self.after) =
		        dataset_time_of(source, from->self);
		*(side == MATCH_BEFORE ? &row->total.before : &row->total.after) =
		        dataset_time_of(source, from->total);
	}
}

/* How many standard deviations keep the false alarms of all rows together to their rate (Bonferroni). */
static double deviations_needed(const struct diff *diff)
{
	double tests = 1;
	int hundredths = 300;

	vec_for(row, &diff->rows)
		tests += row->total.before / period_of(diff->before) +
		                 row->total.after / period_of(diff->after) >=
		         FEWEST_SAMPLES;
	while (erfc(hundredths / 100.0 / M_SQRT2) * tests > FALSE_ALARM_RATE)
		hundredths++;
	return hundredths / 100.0;
}

/* Counts of samples are Poisson, and so are those that the scale was taken from. */
static void scale_by(struct diff *diff, const struct times *reference)
{
	diff->scale = reference ? reference->before / reference->after : 1;
	diff->noise.before = period_of(diff->before);
	diff->noise.after = period_of(diff->after) * diff->scale;
	diff->noise.relative = RUN_TO_RUN_DEVIATION * RUN_TO_RUN_DEVIATION;
	if (reference)
		diff->noise.relative += period_of(diff->before) / reference->before +
		                        period_of(diff->after) / reference->after;
}

static double margin_of(const struct diff_noise *noise, double before, double after)
{
	/* If nothing changed, both estimate one time, and the more finely sampled does so better. */
	double pooled = (before * noise->after + after * noise->before) / (noise->before + noise->after);
	double variance = pooled * (noise->before + noise->after) + noise->relative * pooled * pooled;

	return MAX(noise->deviations * sqrt(variance), noise->least);
}

/* The row that stands out most against the rest of the reference, or NULL if none does. */
static const struct diff_row *outlier(struct diff *diff, struct times reference, const byte_vec *left_out)
{
	const struct diff_row *found = NULL;
	bool grew =
	        (double)diff->after->weight >= (1 - 2 * RUN_TO_RUN_DEVIATION) * (double)diff->before->weight;
	double most = 0;

	vec_for(row, &diff->rows) {
		struct times rest = {reference.before - row->self.before, reference.after - row->self.after};

		if (!row->is_python || left_out->items[row - diff->rows.items] ||
		    rest.before < SMALLEST_REFERENCE * (double)diff->before->weight ||
		    rest.after < SMALLEST_REFERENCE * (double)diff->after->weight ||
		    row->self.before + row->self.after <= 0)
			continue;
		scale_by(diff, &rest);

		double after = row->self.after * diff->scale;
		double excess =
		        fabs(after - row->self.before) / margin_of(&diff->noise, row->self.before, after);
		/* One half slowing looks just like the other speeding up. The whole times break the tie. */
		double rank = (after > row->self.before) == grew ? excess * 1.25 : excess;

		if (excess > 1 && rank > most) {
			most = rank;
			found = row;
		}
	}
	return found;
}

/* Whether the row kept its time as recorded while the rest moved, as when both runs did the same work. */
static bool stood_still(struct diff *diff, const struct diff_change *self, struct times reference)
{
	double own = self->after - self->before;

	scale_by(diff, NULL);
	return MIN(self->before, self->after) >= SMALLEST_REFERENCE * (double)diff->before->weight &&
	       fabs(own) <= margin_of(&diff->noise, self->before, self->after) &&
	       2 * fabs(own) < fabs(reference.after - reference.before - own);
}

/* Takes the functions that changed out of the reference, one by one. */
static void choose_scale(struct diff *diff)
{
	struct times reference = {(double)diff->before->weight, (double)diff->after->weight};
	const struct diff_row *row;
	byte_vec left_out = {0};

	vec_cover(&left_out, diff->rows.len);
	while (diff->options.scaling == SCALE_AUTO && (row = outlier(diff, reference, &left_out))) {
		if (stood_still(diff, &row->self, reference)) {
			reference = (struct times){row->self.before, row->self.after};
			break;
		}
		left_out.items[row - diff->rows.items] = true;
		reference.before -= row->self.before;
		reference.after -= row->self.after;
	}
	vec_free(&left_out);
	scale_by(diff, diff->options.scaling == SCALE_NONE ? NULL : &reference);
}

static void judge(const struct diff *diff, struct diff_change *change)
{
	change->after *= diff->scale;
	change->margin = margin_of(&diff->noise, change->before, change->after);
	if (fabs(change->after - change->before) <= change->margin)
		change->verdict = VERDICT_NOISE;
	else
		change->verdict = change->after > change->before ? VERDICT_SLOWER : VERDICT_FASTER;
}

static double size_of(const struct diff_change *change)
{
	return fabs(change->after - change->before);
}

/*
 * Where its heap happens to lie can move several percent of a run from one of the interpreter's functions to
 * another. So in a Python program a native change counts only if Python functions show half of it too.
 */
static void discount_native(struct diff *diff)
{
	double *limit = diff->noise.native_limit;
	double in_self[VERDICT_NOISE + 1] = {0};
	double in_python = 0;

	vec_for(row, &diff->rows) {
		if (diff->merged.profile.frames.items[row->frame].kind == FRAME_PYTHON)
			in_python += row->self.before;
		if (!row->is_python)
			continue;
		in_self[row->self.verdict] += size_of(&row->self);
		limit[row->self.verdict] = MAX(limit[row->self.verdict], 2 * in_self[row->self.verdict]);
		limit[row->total.verdict] = MAX(limit[row->total.verdict], 2 * size_of(&row->total));
	}
	if (in_python < (double)diff->before->weight / 2)
		limit[VERDICT_SLOWER] = limit[VERDICT_FASTER] =
		        (double)diff->before->weight + (double)diff->after->weight * diff->scale;
	vec_for(row, &diff->rows) {
		if (size_of(&row->self) > limit[row->self.verdict])
			row->self.verdict = VERDICT_NOISE;
		if (size_of(&row->total) > limit[row->total.verdict])
			row->total.verdict = VERDICT_NOISE;
	}
}

static int by_importance(const void *left, const void *right)
{
	const struct diff_row *a = left;
	const struct diff_row *b = right;
	double change_a = a->self.after - a->self.before;
	double change_b = b->self.after - b->self.before;

	if (a->is_python != b->is_python)
		return COMPARE(b->is_python, a->is_python);
	if (a->self.verdict != b->self.verdict)
		return COMPARE(a->self.verdict, b->self.verdict);
	return fabs(change_a) != fabs(change_b) ? COMPARE(fabs(change_b), fabs(change_a))
	                                        : COMPARE(a->frame, b->frame);
}

void diff_init(struct diff *diff, struct dataset *before, struct dataset *after, struct diff_options options)
{
	SCOPED(hashmap_free) struct hashmap positions = HASHMAP(u32, u32);

	*diff = (struct diff){.before = before, .after = after, .options = options};
	dataset_init(&diff->merged, NULL, false);
	match_datasets(&diff->merged, before, after, options.view.frames);
	add_rows(diff, MATCH_BEFORE, &positions);
	add_rows(diff, MATCH_AFTER, &positions);
	diff->noise.deviations = deviations_needed(diff);
	diff->noise.least = HOST_SHARE * (double)before->weight;
	choose_scale(diff);
	vec_for(row, &diff->rows) {
		judge(diff, &row->self);
		judge(diff, &row->total);
	}
	discount_native(diff);
	vec_sort(&diff->rows, by_importance);
}

void diff_free(struct diff *diff)
{
	dataset_free(&diff->merged);
	vec_free(&diff->rows);
}

double diff_impact(const struct diff *diff, const struct diff_change *change)
{
	return 100 * (change->after - change->before) / (double)diff->before->weight;
}

const struct diff_row *diff_regression(const struct diff *diff, double percent,
                                       const struct diff_change **change)
{
	const struct diff_row *worst = NULL;

	/* Python's self time names the culprit best. Total time catches a slowdown spread over many callees.
	 */
	for (int pass = 0; pass < 4 && !worst; pass++) {
		vec_for(row, &diff->rows) {
			const struct diff_change *candidate = pass < 2 ? &row->self : &row->total;

			if (row->is_python == pass % 2 || candidate->verdict != VERDICT_SLOWER ||
			    diff_impact(diff, candidate) <= percent)
				continue;
			percent = diff_impact(diff, candidate);
			worst = row;
			*change = candidate;
		}
	}
	return worst;
}

const char *diff_verdict_name(enum diff_verdict verdict)
{
	static const char *const names[] = {"slower", "faster", "noise"};

	return names[verdict];
}

char *diff_describe_scale(const struct diff *diff)
{
	if (diff->options.scaling == SCALE_NONE)
		return mem_string("Times are compared as they were recorded");
	return mem_format("Times after are multiplied by %.3f, so that %s the same time", diff->scale,
	                  diff->options.scaling == SCALE_AUTO ? "unchanged functions take"
	                                                      : "both recordings take");
}

void diff_describe_warnings(const struct diff *diff, text_vec *warnings)
{
	for (int after = 0; after < 2; after++) {
		SCOPED(text_vec_free) text_vec own = {0};

		describe_warnings(after ? diff->after : diff->before, &own);
		vec_for(warning, &own)
			vec_push(warnings, mem_format("%s: %s", after ? "After" : "Before", *warning));
	}
}

char *diff_describe_side(const char *word, const struct dataset *dataset)
{
	SCOPED(owner_totals_free) struct owner_totals owners;

	owner_totals_init(&owners, dataset);

	SCOPED(mem_release) char *subject = describe_subject(dataset, &owners);
	SCOPED(mem_release) char *recording = describe_recording(dataset);
	SCOPED(mem_release) char *value = describe_value(dataset, dataset_whole(dataset));

	return mem_format("%s: %s, %s, %s", word, subject, recording, value);
}

char *diff_describe_regression(const struct diff *diff, const struct diff_row *row,
                               const struct diff_change *change)
{
	SCOPED(mem_release) char *label = profile_frame_text(&diff->merged.profile, row->frame);

	return mem_format("%s got slower%s: it adds %.1f%% to the whole time", label,
	                  change == &row->total ? " in what it calls" : "", diff_impact(diff, change));
}
