/* A diff in sentences, for the table, the page and --fail-above. */
#include <math.h>

#include "base/text.h"
#include "diff/diff.h"
#include "diff/diff_requests.h"
#include "diff/diff_scale.h"

/* With a coarser resolution, in percent, finding nothing says next to nothing. */
#define TOO_COARSE 35
/* A change of everything alike is mentioned from this size, and waiting for a CPU from this rise of its
 * share. */
#define NOTABLE_FACTOR 1.05
#define NOTABLE_WAITING 0.1
/* The usual length of a wait is known from so many. */
#define FEWEST_WAITS 20

static char *ratio_of(const struct diff_change *change)
{
	double ratio = change->after / change->before;

	return ratio >= 2 ? mem_format("%.1f times as much", ratio)
	                  : mem_format("%+.0f%%", 100 * (ratio - 1));
}

char *diff_describe_overall(const struct diff *diff)
{
	static const char *const words[] = {"Slower overall", "Faster overall", "Overall"};
	static const char *const loads[] = {"Busier overall", "Less busy overall", "Overall"};
	static const char *const sizes[] = {"Larger overall", "Smaller overall", "Overall"};
	const struct reading *before = diff->before;
	const struct reading *after = diff->after;
	SCOPED(mem_release) char *ratio = ratio_of(&diff->overall);

	if (!diff->has_overall)
		return mem_format("Overall: unknown, since %s does not say how long it lasted. If both did "
		                  "the same work, add --normalize none",
		                  (before->profile->info.ended ? after : before)->dataset->text_format);
	if (diff->whole_runs || diff->options.scaling == SCALE_NONE) {
		SCOPED(mem_release) char *from = describe_amount(before, before->whole);
		SCOPED(mem_release) char *to = describe_amount(after, after->whole);
		bool is_heap = profile_shows_heap(after->profile);

		return mem_format("%s: from %s to %s %s (%s)",
		                  (is_heap ? sizes : words)[diff->overall.verdict], from, to,
		                  after->dataset->lacks_mode ? "of time"
		                  : after->measure->is_time  ? profile_mode(after->profile)->phrase
		                  : after->measure->is_event ? after->profile->info.shown.name
		                                             : "samples",
		                  ratio);
	}
	if (after->measure == &measure_bytes) {
		SCOPED(mem_release)
		char *from = bytes_text(
		        (u64)((double)before->weight * NS_PER_S / (double)dataset_covered(before->dataset)));
		SCOPED(mem_release)
		char *to = bytes_text(
		        (u64)((double)after->weight * NS_PER_S / (double)dataset_covered(after->dataset)));

		return mem_format("%s: from %s to %s a second (%s)", loads[diff->overall.verdict], from, to,
		                  ratio);
	}
	if (after->measure->is_event)
		return mem_format("%s: from %.0f to %.0f %s a second (%s)", loads[diff->overall.verdict],
		                  (double)before->weight * NS_PER_S /
		                          (double)dataset_covered(before->dataset),
		                  (double)after->weight * NS_PER_S / (double)dataset_covered(after->dataset),
		                  after->profile->info.shown.name, ratio);
	return mem_format("%s: from %.2f to %.2f %s (%s)", loads[diff->overall.verdict],
	                  (double)before->weight / (double)dataset_covered(before->dataset),
	                  (double)after->weight / (double)dataset_covered(after->dataset),
	                  after->dataset->lens.awaiting == AWAITING_ONLY ? "tasks waiting at once"
	                  : after->measure == &measure_time && after->profile->info.mode != MODE_CPU
	                          ? "threads at work or held up"
	                          : "cores",
	                  ratio);
}

char *diff_describe_leader(const struct diff *diff, const struct diff_row *row,
                           const struct diff_change *change)
{
	const struct profile *profile = diff->merged.profile;
	SCOPED(mem_release) char *label = describe_frame(profile, row->frame);
	bool slower = change->verdict == VERDICT_SLOWER;
	const char *news = slower ? "got slower" : "got faster";

	if (diff->before->measure->is_event)
		news = slower ? "has more" : "has less";
	if (row->total.before <= 0 || row->total.after <= 0)
		news = slower ? "is new" : "is gone";

	char *text = mem_format(
	        slower ? "%s %s%s: it adds %.1f%% to the whole %s"
	               : "%s %s%s: it saves %.1f%% of the whole %s",
	        label, news,
	        change == &row->total && MIN(change->before, change->after) > 0 ? " in what it calls" : "",
	        fabs(diff_impact(diff, change)), diff->before->measure->noun);

	if (change == &row->charged && row->line != row->frame && profile->frames.items[row->line].line)
		text_append(&text, ", most on line %u", profile->frames.items[row->line].line);
	if (change == &row->charged && row->call) {
		SCOPED(mem_release) char *call = describe_call(profile, row->call);

		text_append(&text, ", in %s", call);
	}
	if (diff_is_scaled(diff))
		text_append(&text, " (scaled by %.3f)", diff->scale);
	return text;
}

static double mean_of(struct diff_waits waits)
{
	return waits.time / (double)waits.count;
}

/* Under a load that waits for each reply, a slower service has the same shares, in fewer and longer waits. */
static char *describe_longer_waits(const struct diff *diff)
{
	const struct diff_row *found = NULL;

	vec_for(row, &diff->rows)
		if (MIN(row->waits[0].count, row->waits[1].count) >= FEWEST_WAITS &&
		    row->waits[1].time >= NOTABLE_WAITING * (double)diff->after->weight &&
		    mean_of(row->waits[1]) > DIFF_MACHINE_FACTOR * mean_of(row->waits[0]) &&
		    (!found || (row->is_mine != found->is_mine ? row->is_mine
		                                               : row->waits[1].time > found->waits[1].time)))
			found = row;
	if (!found)
		return NULL;

	SCOPED(mem_release) char *label = describe_frame(diff->merged.profile, found->frame);
	SCOPED(mem_release) char *from = time_text((u64)mean_of(found->waits[0]));
	SCOPED(mem_release) char *to = time_text((u64)mean_of(found->waits[1]));

	return mem_format(
	        "No function's share stands out, but waits are longer: those of %s went from %s to %s each",
	        label, from, to);
}

/* Such a file does not say whether it holds a whole run, in which case its length is the result. */
static char *describe_unequal_lengths(const struct diff *diff)
{
	if ((!diff->before->dataset->text_format && !diff->after->dataset->text_format) ||
	    !diff->has_overall || fabs(log(diff->natural)) < log(NOTABLE_FACTOR))
		return NULL;

	SCOPED(mem_release) char *from = time_text(dataset_covered(diff->before->dataset));
	SCOPED(mem_release) char *to = time_text(dataset_covered(diff->after->dataset));

	return mem_format("No function's share stands out, but the recordings lasted %s and %s. If both did "
	                  "the same work, add --normalize none",
	                  from, to);
}

char *diff_describe_no_change(const struct diff *diff)
{
	double resolution = diff_resolution(diff);
	double hidden = diff->natural / diff->scale;
	char *doubt = describe_longer_waits(diff) ?: describe_unequal_lengths(diff);

	if (doubt)
		return doubt;
	if (!diff->before->dataset->lacks_states && diff->runnable[1] - diff->runnable[0] > NOTABLE_WAITING)
		return mem_format(
		        "No function stands out, but the program was held up: waiting for a CPU went from "
		        "%.0f%% to %.0f%% of its time, as on a busier host or under a quota",
		        100 * diff->runnable[0], 100 * diff->runnable[1]);
	if (resolution > TOO_COARSE)
		return mem_format(
		        "Too few samples to judge: a change of %.0f%% of the whole %s could pass for "
		        "noise. Record for longer, or with a higher -F",
		        resolution, diff->before->measure->noun);
	if (diff->has_overall && fabs(log(hidden)) > MAX(log(NOTABLE_FACTOR), 3 * sqrt(diff->noise.relative)))
		return mem_format(
		        "No function stands out, but only after scaling: all moved alike by %+.0f%%, as with "
		        "another load or a busier machine. If both did the same work, add --normalize none",
		        100 * (hidden - 1));
	if (diff->overall.verdict != VERDICT_NOISE ||
	    diff_size(&diff->overall) > DIFF_LARGE_CHANGE * diff->overall.before)
		return mem_format("No function stands out: all moved alike, as with another load or a busier "
		                  "machine.%s",
		                  diff->options.scaling == SCALE_NONE
		                          ? ""
		                          : " If both did the same work, add --normalize none");
	return mem_format("Nothing changed beyond sampling noise, which could hide %.0f%% of the whole %s",
	                  MAX(resolution, 1), diff->before->measure->noun);
}

void diff_describe_headline(const struct diff *diff, text_vec *sentences)
{
	enum diff_verdict first = diff->overall.verdict == VERDICT_FASTER ? VERDICT_FASTER : VERDICT_SLOWER;
	enum diff_verdict verdicts[] = {first, first == VERDICT_SLOWER ? VERDICT_FASTER : VERDICT_SLOWER};

	if (diff->endpoint_changes.len)
		diff_requests_describe(diff, sentences);
	if (diff->basis != BASIS_TRAFFIC)
		vec_push(sentences, diff_describe_overall(diff));

	size_t lone = sentences->len;

	for (size_t i = 0; i < COUNT(verdicts); i++) {
		const struct diff_change *change;
		const struct diff_row *row = diff_leader(diff, verdicts[i], 0, &change);

		if (row)
			vec_push(sentences, diff_describe_leader(diff, row, change));
	}
	if (sentences->len == lone && diff->basis != BASIS_TRAFFIC)
		vec_push(sentences, diff_describe_no_change(diff));
}

char *diff_describe_scale(const struct diff *diff)
{
	if (diff->options.scaling == SCALE_NONE)
		return mem_string("Figures are compared as they were recorded");
	if (diff->basis == BASIS_TRAFFIC)
		return mem_format(
		        "Figures after are multiplied by %.3f, so that they are for as many requests",
		        diff->scale);
	if (diff->basis == BASIS_UNCHANGED || diff->basis == BASIS_ASKED)
		return mem_format("Figures after are multiplied by %.3f, so that %s the same", diff->scale,
		                  diff->basis == BASIS_UNCHANGED ? "unchanged functions have"
		                                                 : "both recordings have");

	const char *reason = diff->basis == BASIS_TOO_FEW ? "Too few samples to find a scale"
	                                                  : "Too little stayed the same to give a scale";

	return mem_format("%s, so figures are compared %s", reason,
	                  diff->whole_runs ? "as they were recorded; --normalize total compares shares"
	                  : diff->has_overall
	                          ? "for equal lengths of recording; --normalize total compares shares"
	                          : "as shares");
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

char *diff_describe_side(const char *word, const struct reading *reading)
{
	SCOPED(owner_totals_free) struct owner_totals owners;

	owner_totals_init(&owners, reading);

	SCOPED(mem_release) char *subject = describe_subject(reading, &owners);
	SCOPED(mem_release) char *recording = describe_recording(reading);
	SCOPED(mem_release) char *value = reading->measure->value_text(reading->whole);
	SCOPED(mem_release) char *left_out = describe_left_out(reading);

	return mem_format("%s: %s, %s, %s%s%s", word, subject, recording, value, *left_out ? ". " : "",
	                  left_out);
}
