#include "analysis/diff_scale.h"

#include <math.h>

/* Two runs of one program differ however many samples they have: caches, clock rates, neighbours. */
#define RUN_TO_RUN_DEVIATION 0.01
/* A scale needs this share of both recordings to stand on, and this many samples. */
#define SMALLEST_REFERENCE 0.1
#define FEWEST_FOR_SCALE 30

struct times {
	double before;
	double after;
};

/* Every process began after the recording did, as with `record -- COMMAND`. */
static bool saw_the_start(const struct dataset *dataset)
{
	const struct profile *profile = &dataset->profile;

	vec_for(total, &dataset->totals)
		if (profile->processes.items[profile->threads.items[total->thread].process].started <=
		    dataset_start(dataset))
			return false;
	return true;
}

/* A capture does not say why it ended, but one that -d ended has a round length. */
static bool ended_by_the_clock(const struct dataset *dataset)
{
	return dataset_duration(dataset) % (500 * NS_PER_MS) < 15 * NS_PER_MS;
}

static void scale_by(struct diff *diff, double scale)
{
	diff->scale = scale;
	diff->noise.before = dataset_quantum(diff->before);
	diff->noise.after = dataset_quantum(diff->after) * scale;
	diff->noise.relative = RUN_TO_RUN_DEVIATION * RUN_TO_RUN_DEVIATION;
}

/* Counts of samples are Poisson, and so are those that the scale is taken from. */
static void scale_to(struct diff *diff, struct times reference)
{
	scale_by(diff, reference.before / reference.after);
	diff->noise.relative += dataset_quantum(diff->before) / reference.before +
	                        dataset_quantum(diff->after) / reference.after;
}

static double natural_scale(const struct diff *diff)
{
	return diff->whole_runs
	               ? 1
	               : (double)dataset_covered(diff->before) / (double)dataset_covered(diff->after);
}

void diff_scale_naturally(struct diff *diff)
{
	diff->whole_runs = diff->before->is_folded || diff->after->is_folded ||
	                   (saw_the_start(diff->before) && saw_the_start(diff->after) &&
	                    !(ended_by_the_clock(diff->before) && ended_by_the_clock(diff->after)));
	scale_by(diff, diff->options.scaling == SCALE_NONE ? 1 : natural_scale(diff));
	diff->overall = (struct diff_change){.before = (double)diff->before->weight,
	                                     .after = (double)diff->after->weight};
}

double diff_margin(const struct diff *diff, double before, double after, double measured, double deviations)
{
	const struct diff_noise *noise = &diff->noise;
	/* If nothing changed, both estimate one time, and the more finely sampled does so better. */
	double pooled = (before * noise->after + after * noise->before) / (noise->before + noise->after);
	double variance =
	        MAX(pooled * (noise->before + noise->after), measured) + noise->relative * pooled * pooled;

	return MAX(deviations * sqrt(variance), noise->least);
}

/* The search for the functions that did not change. */
struct search {
	struct diff *diff;
	diff_part_vec *parts;
	struct times reference;
	VEC(struct times) sums; /* Of each row, within the reference. */
	bool grew;
	bool explains; /* A row that was taken out moved the way that the whole did. */
};

static double deviations_of(const struct diff *diff, size_t level)
{
	return level ? diff->noise.deviations : diff->noise.mine_deviations;
}

/* The row that stands out most against the rest of the reference, plus one; 0 if none does. */
static u32 outlier(struct search *s, size_t level)
{
	struct diff *diff = s->diff;
	double most = 0;
	u32 found = 0;

	for (u32 row = 1; row < s->sums.len; row++) {
		struct times own = s->sums.items[row];
		struct times rest = {s->reference.before - own.before, s->reference.after - own.after};

		if (own.before + own.after <= 0 ||
		    rest.before < SMALLEST_REFERENCE * (double)diff->before->weight ||
		    rest.after < SMALLEST_REFERENCE * (double)diff->after->weight)
			continue;
		scale_to(diff, rest);

		double after = own.after * diff->scale;
		double excess = fabs(after - own.before) /
		                diff_margin(diff, own.before, after, 0, deviations_of(diff, level));
		/* One half slowing looks just like the other speeding up. The whole times break the tie. */
		double rank = (after > own.before) == s->grew ? excess * 1.25 : excess;

		if (excess > 1 && rank > most) {
			most = rank;
			found = row;
		}
	}
	return found;
}

/* Whether the row kept its time as recorded while the rest moved, as when both runs did the same work. */
static bool stood_still(struct search *s, struct times row)
{
	struct diff *diff = s->diff;
	double own = row.after - row.before;

	scale_by(diff, 1);
	return MIN(row.before, row.after) >= SMALLEST_REFERENCE * (double)diff->before->weight &&
	       fabs(own) <= diff_margin(diff, row.before, row.after, 0, diff->noise.deviations) &&
	       2 * fabs(own) < fabs(s->reference.after - s->reference.before - own);
}

/* Takes the rows that changed out of the reference, one by one. Level 0 is my functions, and 1 is all. */
static void narrow(struct search *s, size_t level)
{
	s->sums.len = 0;
	vec_cover(&s->sums, s->diff->rows.len);
	vec_for(part, s->parts) {
		s->sums.items[part->rows[level]].before += part->has_changed ? 0 : part->before;
		s->sums.items[part->rows[level]].after += part->has_changed ? 0 : part->after;
	}
	for (u32 row; (row = outlier(s, level));) {
		struct times own = s->sums.items[row];
		struct times rest = {s->reference.before - own.before, s->reference.after - own.after};
		bool stays = stood_still(s, own);

		vec_for(part, s->parts)
			part->has_changed |= (part->rows[level] == row) != stays;
		s->explains |= ((own.after * rest.before > own.before * rest.after) != stays) ==
		               (s->diff->overall.after > s->diff->overall.before);
		s->reference = stays ? own : rest;
		s->sums.items[row] = (struct times){0};
		if (stays)
			return;
	}
}

void diff_scale_choose(struct diff *diff, diff_part_vec *parts)
{
	struct times whole = {(double)diff->before->weight, (double)diff->after->weight};
	struct search s = {.diff = diff,
	                   .parts = parts,
	                   .grew = whole.after >= (1 - 2 * RUN_TO_RUN_DEVIATION) * whole.before};
	double factor = diff->overall.after / diff->overall.before;

	if (diff->options.scaling != SCALE_AUTO) {
		diff->basis = BASIS_ASKED;
		if (diff->options.scaling == SCALE_TOTAL)
			scale_to(diff, whole);
		return;
	}
	vec_for(part, parts) {
		s.reference.before += part->before;
		s.reference.after += part->after;
	}
	narrow(&s, 0);
	narrow(&s, 1);
	vec_free(&s.sums);
	if (diff->overall.verdict != VERDICT_NOISE && MAX(factor, 1 / factor) > DIFF_MACHINE_FACTOR &&
	    !s.explains)
		diff->basis = BASIS_ALL_CHANGED;
	else if (MIN(s.reference.before / dataset_quantum(diff->before),
	             s.reference.after / dataset_quantum(diff->after)) < FEWEST_FOR_SCALE)
		diff->basis = BASIS_TOO_FEW;
	if (diff->basis == BASIS_UNCHANGED)
		scale_to(diff, s.reference);
	else
		scale_by(diff, natural_scale(diff));
}
