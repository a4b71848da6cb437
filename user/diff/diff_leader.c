/* Which row of a diff best explains a change. */
#include <math.h>

#include "diff/diff.h"

/* A callee with this much of a change explains it better than its caller. */
#define NEARLY_ALL 0.9

static const struct diff_row *largest(const struct diff *diff, enum diff_measure measure, bool python,
                                      enum diff_verdict verdict, double percent)
{
	struct diff_row *found = NULL;
	double most = 0;

	for (int pass = 0; pass < (measure == MEASURE_TOTAL ? 2 : 1); pass++) {
		vec_for(row, &diff->rows) {
			double impact = fabs(diff_impact(diff, diff_change_of(row, measure)));

			if (row->is_python != python || diff_change_of(row, measure)->verdict != verdict ||
			    impact <= percent)
				continue;
			/* All the callers of a function share its change, and the innermost has the least
			 * time. */
			if (pass ? found && impact >= NEARLY_ALL * most && row->is_mine >= found->is_mine &&
			                    row->total.before < found->total.before
			         : impact > most)
				found = row;
			most = MAX(most, impact);
		}
	}
	return found;
}

static bool comes_or_goes(const struct diff_row *row)
{
	return row->total.before <= 0 || row->total.after <= 0;
}

/* When a function is added or removed, so are its helpers, and it explains more than any of them. */
static const struct diff_row *largest_that_comes_or_goes(const struct diff *diff,
                                                         const struct diff_row *found)
{
	vec_for(row, &diff->rows)
		if (row->is_mine && comes_or_goes(row) && row->total.verdict == found->total.verdict &&
		    row->total.verdict != VERDICT_NOISE && diff_size(&row->total) > diff_size(&found->total))
			found = row;
	return found;
}

const struct diff_row *diff_leader(const struct diff *diff, enum diff_verdict verdict, double percent,
                                   const struct diff_change **change)
{
	/* Total time comes last: it catches a change that is spread over many callees. */
	static const struct {
		enum diff_measure measure;
		bool python;
	} passes[] = {{MEASURE_CHARGED, true},
	              {MEASURE_SELF, true},
	              {MEASURE_TOTAL, true},
	              {MEASURE_SELF, false},
	              {MEASURE_TOTAL, false}};

	for (size_t i = 0; i < COUNT(passes); i++) {
		const struct diff_row *row =
		        largest(diff, passes[i].measure, passes[i].python, verdict, percent);

		const struct diff_row *outermost = row && row->is_mine && comes_or_goes(row)
		                                           ? largest_that_comes_or_goes(diff, row)
		                                           : row;

		if (outermost != row) {
			*change = &outermost->total;
			return outermost;
		}
		if (row) {
			*change =
			        diff_change_of(&diff->rows.items[row - diff->rows.items], passes[i].measure);
			return row;
		}
	}
	return NULL;
}
