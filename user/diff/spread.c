#include "diff/spread.h"

#include <math.h>

#define FEWEST_SLICES 8
/* The median of |x| for a standard normal x. */
#define NORMAL_MEDIAN 0.6745

size_t spread_of_totals(const struct reading *reading, spread_vec *totals)
{
	time_cell_vec cells = {0};

	vec_cover(totals, reading->totals.len);
	vec_for(total, &reading->totals) {
		struct spread *spread = &totals->items[total - reading->totals.items];
		double weight = (double)total->weight;

		/* A line of folded text does not say how many waits it sums up. */
		if (total->state == STATE_GIL_WAIT && !reading->dataset->text_format)
			spread->lumps =
			        weight * weight / (double)reading->dataset->totals.items[total->source].count;
		if (total->state == STATE_RUNNABLE)
			spread->runnable = weight;
	}
	if (!reading->dataset->bins.width || reading->dataset->text_format)
		return 0;
	time_bins_list(&reading->dataset->bins, dataset_start(reading->dataset),
	               dataset_duration(reading->dataset), &cells);

	size_t bins = dataset_duration(reading->dataset) / reading->dataset->bins.width;
	size_t per_slice = bins / SPREAD_SLICES + 1;
	size_t slices = bins / per_slice;

	vec_for(cell, &cells)
		if ((size_t)cell->bin / per_slice < slices && reading->positions.items[cell->total])
			totals->items[reading->positions.items[cell->total] - 1]
			        .slices[(size_t)cell->bin / per_slice] +=
			        (float)reading_weight_of(reading, cell->value);
	vec_free(&cells);
	return slices < FEWEST_SLICES ? 0 : slices;
}

void spread_add(struct spread *sum, const struct spread *part)
{
	sum->lumps += part->lumps;
	sum->runnable += part->runnable;
	for (size_t i = 0; i < SPREAD_SLICES; i++)
		sum->slices[i] += part->slices[i];
}

static int by_size(const void *a, const void *b)
{
	return COMPARE(*(const double *)a, *(const double *)b);
}

/* From the median step between neighbours, so that a change of phase or a slow drift is not taken for noise.
 */
double spread_variance(const struct spread *spread, const struct spread *whole, size_t slices)
{
	double steps[SPREAD_SLICES];
	double own = 0;
	double all = 0;

	if (slices < 2)
		return 0;
	for (size_t i = 0; whole && i < slices; i++) {
		own += spread->slices[i];
		all += whole->slices[i];
	}
	for (size_t i = 1; i < slices; i++)
		steps[i - 1] =
		        fabs((double)spread->slices[i] - spread->slices[i - 1] -
		             (whole && all > 0 ? own / all * (whole->slices[i] - whole->slices[i - 1]) : 0));
	qsort(steps, slices - 1, sizeof(*steps), by_size);

	double deviation = steps[(slices - 1) / 2] / NORMAL_MEDIAN / M_SQRT2;

	return (double)slices * deviation * deviation;
}
