#include "analysis/spread.h"

#include <math.h>

#define FEWEST_SLICES 8
/* The median of |x| for a standard normal x. */
#define NORMAL_MEDIAN 0.6745

size_t spread_of_totals(struct dataset *dataset, spread_vec *totals)
{
	time_cell_vec cells = {0};

	vec_cover(totals, dataset->totals.len);
	vec_for(total, &dataset->totals) {
		struct spread *spread = &totals->items[total - dataset->totals.items];
		double weight = (double)total->weight;

		/* A line of folded text does not say how many waits it sums up. */
		if (total->state == STATE_GIL_WAIT && !dataset->is_folded)
			spread->lumps = weight * weight / (double)total->count;
		if (total->state == STATE_RUNNABLE)
			spread->runnable = weight;
	}
	if (!dataset->bins.width || dataset->is_folded)
		return 0;
	time_bins_list(&dataset->bins, dataset_start(dataset), dataset_duration(dataset), &cells);

	size_t bins = dataset_duration(dataset) / dataset->bins.width;
	size_t per_slice = bins / SPREAD_SLICES + 1;
	size_t slices = bins / per_slice;

	vec_for(cell, &cells)
		if ((size_t)cell->bin / per_slice < slices)
			totals->items[cell->total].slices[(size_t)cell->bin / per_slice] +=
			        (float)dataset_time_of(dataset, cell->value);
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
