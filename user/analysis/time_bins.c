#include "analysis/time_bins.h"

#define MOST_BINS 1000
/* With fewer samples in a bin, a timeline shows the rhythm of sampling and not the load. */
#define FEWEST_PERIODS 8

static struct hashmap no_cells(void)
{
	return (struct hashmap){.key_size = offsetof(struct time_cell, value),
	                        .value_size = sizeof(struct time_cell)};
}

void time_bins_free(struct time_bins *bins)
{
	hashmap_free(&bins->cells);
}

/* Each width is round on a clock, and a multiple of the one before, so bins merge without being split. */
static u64 wider(u64 width)
{
	static const u32 milliseconds[] = {1,    2,     10,    20,    100,    200,    1000,
	                                   2000, 10000, 20000, 60000, 120000, 600000, 1800000};

	for (size_t i = 0; i < COUNT(milliseconds); i++)
		if (milliseconds[i] * NS_PER_MS > width)
			return milliseconds[i] * NS_PER_MS;
	return 2 * width;
}

static s32 bin_of(const struct time_bins *bins, u64 time)
{
	return time >= bins->origin ? (s32)((time - bins->origin) / bins->width)
	                            : -1 - (s32)((bins->origin - time - 1) / bins->width);
}

static u64 start_of(const struct time_bins *bins, s32 bin)
{
	return bins->origin + (u64)(s64)bin * bins->width;
}

static void add_cell(struct hashmap *cells, struct time_cell cell)
{
	struct time_cell *sum = hashmap_put(cells, &cell);

	cell.value += sum->value;
	*sum = cell;
}

/* Widens the bins until those from `from` to `to`, and all earlier ones, are few enough. */
static void cover(struct time_bins *bins, u64 from, u64 to)
{
	bins->earliest = MIN(bins->earliest, from);
	bins->latest = MAX(bins->latest, to);
	while ((bins->latest - bins->earliest) / bins->width > MOST_BINS) {
		SCOPED(hashmap_free) struct hashmap narrow = bins->cells;
		s32 factor = (s32)(wider(bins->width) / bins->width);

		bins->width = wider(bins->width);
		bins->cells = no_cells();
		hashmap_for(struct time_cell, cell, &narrow) {
			cell->bin = (cell->bin - (cell->bin < 0 ? factor - 1 : 0)) / factor;
			add_cell(&bins->cells, *cell);
		}
	}
}

void time_bins_start(struct time_bins *bins, u64 origin, u64 period)
{
	if (bins->width)
		return;
	*bins = (struct time_bins){origin, wider(0), origin, origin, no_cells()};
	while (bins->width < FEWEST_PERIODS * MIN(period, NS_PER_S))
		bins->width = wider(bins->width);
}

void time_bins_add(struct time_bins *bins, u32 total, const struct sample *sample, bool is_span)
{
	u64 left = is_span ? sample->weight : 1;
	u64 at = is_span ? sample->time - MIN(sample->time, left) : sample->time;

	cover(bins, at, sample->time);
	for (s32 bin = bin_of(bins, at), last = bin_of(bins, sample->time); left; bin++) {
		u64 part = bin == last ? left : MIN(left, start_of(bins, bin + 1) - at);

		add_cell(&bins->cells, (struct time_cell){total, bin, part});
		at += part;
		left -= part;
	}
}

void time_bins_add_point(struct time_bins *bins, u32 total, u64 time, u64 value)
{
	cover(bins, time, time);
	add_cell(&bins->cells, (struct time_cell){total, bin_of(bins, time), value});
}

void time_bins_add_at_origin(struct time_bins *bins, u32 total, u64 value)
{
	add_cell(&bins->cells, (struct time_cell){total, 0, value});
}

void time_bins_renumber(struct time_bins *bins, const id_vec *positions)
{
	SCOPED(hashmap_free) struct hashmap old = bins->cells;

	bins->cells = no_cells();
	hashmap_for(struct time_cell, cell, &old) {
		cell->total = positions->items[cell->total];
		if (cell->total != TIME_BINS_DROPPED)
			add_cell(&bins->cells, *cell);
	}
}

static int by_total(const void *left, const void *right)
{
	const struct time_cell *a = left;
	const struct time_cell *b = right;

	return a->total != b->total ? COMPARE(a->total, b->total) : COMPARE(a->bin, b->bin);
}

u64 time_bins_list(struct time_bins *bins, u64 start, u64 duration, time_cell_vec *cells)
{
	u64 end = start + MIN(duration - 1, UINT64_MAX - start);

	cover(bins, start, end);

	s32 first = bin_of(bins, start);
	s32 last = bin_of(bins, end);

	hashmap_for(struct time_cell, cell, &bins->cells)
		vec_push(cells, (struct time_cell){cell->total, MIN(MAX(cell->bin, first), last) - first,
		                                   cell->value});
	vec_sort(cells, by_total);
	return start - start_of(bins, first);
}
