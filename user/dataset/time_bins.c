#include "dataset/time_bins.h"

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
	cell.waits += sum->waits;
	cell.carried += sum->carried;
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
			cell->carried = cell->bin % factor ? 0 : cell->carried;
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

void time_bins_add(struct time_bins *bins, struct time_cell cell, u64 time, bool is_span)
{
	u64 left = cell.value;
	u64 at = is_span ? time - MIN(time, left) : time;

	cover(bins, at, time);
	cell.bin = bin_of(bins, at);
	for (s32 last = bin_of(bins, time); left || cell.waits; cell.bin++) {
		cell.value = cell.bin >= last ? left : MIN(left, start_of(bins, cell.bin + 1) - at);
		add_cell(&bins->cells, cell);
		at += cell.value;
		left -= cell.value;
		cell.carried += cell.waits;
		cell.waits = 0;
	}
}

static int by_total(const void *left, const void *right)
{
	const struct time_cell *a = left;
	const struct time_cell *b = right;

	return a->total != b->total ? COMPARE(a->total, b->total) : COMPARE(a->bin, b->bin);
}

void time_bins_cover(struct time_bins *bins, u64 start, u64 duration)
{
	cover(bins, start, start + MIN(duration - 1, UINT64_MAX - start));
}

u64 time_bins_list(const struct time_bins *bins, u64 start, u64 duration, time_cell_vec *cells)
{
	s32 first = bin_of(bins, start);
	s32 last = bin_of(bins, start + MIN(duration - 1, UINT64_MAX - start));

	hashmap_for(struct time_cell, cell, &bins->cells)
		vec_push(cells,
		         (struct time_cell){cell->total, MIN(MAX(cell->bin, first), last) - first,
		                            cell->value, cell->waits,
		                            cell->bin > first && cell->bin <= last ? cell->carried : 0});
	vec_sort(cells, by_total);
	return start - start_of(bins, first);
}
