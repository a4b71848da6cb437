#include "diff/diff_scale.h"

#include <math.h>

/* Two runs of one program differ however many samples they have: caches, clock rates, neighbours. */
#define RUN_TO_RUN_DEVIATION 0.01
/* A part with less of both recordings has no vote of its own. All such parts have one together. */
#define SMALLEST_PART 0.02
#define FEWEST_FOR_SCALE 30
/* Parts within so many standard deviations of the median count as unchanged. */
#define NEAR_MEDIAN 2

/* Every process began after the recording did, as with `record -- COMMAND`. */
static bool saw_the_start(const struct reading *reading)
{
	const struct profile *profile = reading->profile;

	vec_for(total, &reading->totals)
		if (profile->processes.items[profile->threads.items[total->thread].process].started <=
		    dataset_start(reading->dataset))
			return false;
	return true;
}

static bool is_whole_run(const struct reading *reading)
{
	u32 ending = reading->profile->info.ending;

	if (profile_shows_heap(reading->profile))
		return true;
	if (reading->dataset->text_format)
		return !reading->profile->info.ended;
	if (reading->dataset->filter.to || reading->dataset->filter.until || !saw_the_start(reading))
		return false;
	/* Captures of the first two releases do not say. One that -d ended mostly has a round length. */
	if (ending == ENDING_UNKNOWN)
		return dataset_duration(reading->dataset) % (500 * NS_PER_MS) >= 15 * NS_PER_MS;
	return ending == ENDING_TARGET;
}

static void scale_by(struct diff *diff, double scale)
{
	diff->scale = scale;
	diff->noise.before = dataset_quantum(diff->before->dataset);
	diff->noise.after = dataset_quantum(diff->after->dataset) * scale;
	/* A machine's speed changes no size. */
	diff->noise.relative =
	        profile_shows_heap(diff->after->profile) ? 0 : RUN_TO_RUN_DEVIATION * RUN_TO_RUN_DEVIATION;
}

/* Counts of samples are Poisson, and so are those that the scale is taken from. */
static void scale_to(struct diff *diff, struct diff_part reference)
{
	scale_by(diff, reference.before / reference.after);
	diff->noise.relative += dataset_quantum(diff->before->dataset) / reference.before +
	                        dataset_quantum(diff->after->dataset) / reference.after;
}

void diff_scale_naturally(struct diff *diff)
{
	const struct reading *before = diff->before;
	const struct reading *after = diff->after;

	if (profile_shows_heap(after->profile) && diff->options.scaling == SCALE_AUTO)
		diff->options.scaling = SCALE_NONE;
	diff->whole_runs = is_whole_run(before) && is_whole_run(after);
	diff->has_overall = diff->whole_runs || diff->options.scaling == SCALE_NONE ||
	                    (before->profile->info.ended && after->profile->info.ended);
	if (diff->traffic_scale > 0)
		diff->natural = diff->traffic_scale;
	else if (diff->whole_runs || diff->options.scaling == SCALE_NONE)
		diff->natural = 1;
	else if (diff->has_overall)
		diff->natural =
		        (double)dataset_covered(before->dataset) / (double)dataset_covered(after->dataset);
	else
		diff->natural = (double)before->weight / (double)after->weight;
	scale_by(diff, diff->natural);
	diff->overall =
	        (struct diff_change){.before = (double)before->weight, .after = (double)after->weight};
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

static int by_growth(const void *left, const void *right)
{
	const struct diff_part *a = left;
	const struct diff_part *b = right;

	return COMPARE(a->after * b->before, b->after * a->before);
}

/* The parts that both recordings have, with the small ones as one, from the one that grew least. */
static diff_part_vec list_voters(const struct diff *diff, const diff_part_vec *parts)
{
	diff_part_vec voters = {0};
	struct diff_part rest = {0};

	vec_for(part, parts) {
		if (MAX(part->before / (double)diff->before->weight,
		        part->after / (double)diff->after->weight) < SMALLEST_PART)
			rest = (struct diff_part){rest.before + part->before, rest.after + part->after};
		else if (part->before > 0 && part->after > 0)
			vec_push(&voters, *part);
	}
	if (rest.before > 0 && rest.after > 0 &&
	    MIN(rest.before / (double)diff->before->weight, rest.after / (double)diff->after->weight) >=
	            SMALLEST_PART)
		vec_push(&voters, rest);
	vec_sort(&voters, by_growth);
	return voters;
}

static bool stands_out(const struct diff *diff, struct diff_part part, double deviations)
{
	double after = part.after * diff->scale;

	return fabs(after - part.before) > diff_margin(diff, part.before, after, 0, deviations);
}

/* The sum of the parts that grew about as the median part did. */
static struct diff_part find_unchanged(struct diff *diff, const diff_part_vec *parts)
{
	diff_part_vec voters = list_voters(diff, parts);
	struct diff_part unchanged = {0};
	/* One half slowing looks just like the other speeding up. The whole times break the tie. */
	bool grew = diff->overall.after >= (1 - 2 * RUN_TO_RUN_DEVIATION) * diff->overall.before;

	if (voters.len) {
		struct diff_part median = voters.items[(voters.len - grew) / 2];

		scale_to(diff, median);
	}
	vec_for(part, &voters)
		if (!stands_out(diff, *part, NEAR_MEDIAN))
			unchanged = (struct diff_part){unchanged.before + part->before,
			                               unchanged.after + part->after};
	vec_free(&voters);
	return unchanged;
}

/* Whether the scale would hide a change of the whole that is too large for a busy machine, and show no cause.
 */
static bool hides_the_change(const struct diff *diff, const diff_part_vec *parts)
{
	double factor = diff->scale / diff->natural;

	if (diff->overall.verdict == VERDICT_NOISE || MAX(factor, 1 / factor) <= DIFF_MACHINE_FACTOR)
		return false;
	vec_for(part, parts)
		if ((part->after * diff->scale > part->before) == (diff->overall.verdict == VERDICT_SLOWER) &&
		    stands_out(diff, *part, diff->noise.mine_deviations))
			return false;
	return true;
}

void diff_scale_choose(struct diff *diff, const diff_part_vec *parts)
{
	if (diff->traffic_scale > 0) {
		diff->basis = BASIS_TRAFFIC;
		return;
	}
	if (diff->options.scaling != SCALE_AUTO) {
		diff->basis = BASIS_ASKED;
		if (diff->options.scaling == SCALE_TOTAL)
			scale_to(diff, (struct diff_part){(double)diff->before->weight,
			                                  (double)diff->after->weight});
		return;
	}

	struct diff_part unchanged = find_unchanged(diff, parts);

	if (unchanged.after > 0)
		scale_to(diff, unchanged);
	if (unchanged.after <= 0 || hides_the_change(diff, parts))
		diff->basis = BASIS_ALL_CHANGED;
	else if (MIN(unchanged.before / dataset_quantum(diff->before->dataset),
	             unchanged.after / dataset_quantum(diff->after->dataset)) < FEWEST_FOR_SCALE)
		diff->basis = BASIS_TOO_FEW;
	if (diff->basis != BASIS_UNCHANGED)
		scale_by(diff, diff->natural);
}
