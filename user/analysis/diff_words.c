/* A diff in sentences, for the table, the page and --fail-above. */
#include <math.h>

#include "analysis/diff.h"
#include "base/text.h"

/* With a coarser resolution, in percent, finding nothing says next to nothing. */
#define TOO_COARSE 35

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
	const struct dataset *before = diff->before;
	const struct dataset *after = diff->after;
	SCOPED(mem_release) char *ratio = ratio_of(&diff->overall);

	if (diff->whole_runs || diff->options.scaling == SCALE_NONE) {
		SCOPED(mem_release) char *from = describe_amount(before, dataset_whole(before));
		SCOPED(mem_release) char *to = describe_amount(after, dataset_whole(after));

		return mem_format("%s: from %s to %s %s (%s)", words[diff->overall.verdict], from, to,
		                  dataset_knows_time(after) ? profile_mode(&after->profile)->phrase
		                  : dataset_counts(after)   ? after->profile.info.shown.name
		                                            : "samples",
		                  ratio);
	}
	if (dataset_counts(after))
		return mem_format("%s: from %.0f to %.0f %s a second (%s)", loads[diff->overall.verdict],
		                  (double)before->weight * NS_PER_S / (double)dataset_covered(before),
		                  (double)after->weight * NS_PER_S / (double)dataset_covered(after),
		                  after->profile.info.shown.unit == UNIT_BYTES
		                          ? "bytes"
		                          : after->profile.info.shown.name,
		                  ratio);
	return mem_format("%s: from %.2f to %.2f %s (%s)", loads[diff->overall.verdict],
	                  (double)before->weight / (double)dataset_covered(before),
	                  (double)after->weight / (double)dataset_covered(after),
	                  dataset_is_timed(after) ? "threads at work or held up" : "cores", ratio);
}

char *diff_describe_leader(const struct diff *diff, const struct diff_row *row,
                           const struct diff_change *change)
{
	const struct profile *profile = &diff->merged.profile;
	SCOPED(mem_release) char *label = describe_frame(profile, row->frame);
	bool slower = change->verdict == VERDICT_SLOWER;
	const char *news = slower ? "got slower" : "got faster";

	if (dataset_counts(diff->before))
		news = slower ? "has more" : "has less";
	if (row->total.before <= 0 || row->total.after <= 0)
		news = slower ? "is new" : "is gone";

	char *text = mem_format(
	        slower ? "%s %s%s: it adds %.1f%% to the whole %s"
	               : "%s %s%s: it saves %.1f%% of the whole %s",
	        label, news,
	        change == &row->total && MIN(change->before, change->after) > 0 ? " in what it calls" : "",
	        fabs(diff_impact(diff, change)), describe_measure(diff->before));

	if (change == &row->charged && row->line != row->frame && profile->frames.items[row->line].line)
		text_append(&text, ", most on line %u", profile->frames.items[row->line].line);
	if (change == &row->charged && row->call) {
		SCOPED(mem_release) char *call = describe_call(profile, row->call);

		text_append(&text, ", in %s", call);
	}
	return text;
}

char *diff_describe_no_change(const struct diff *diff)
{
	double resolution = diff_resolution(diff);

	if (resolution > TOO_COARSE)
		return mem_format(
		        "Too few samples to judge: a change of %.0f%% of the whole %s could pass for "
		        "noise. Record for longer, or with a higher -F",
		        resolution, describe_measure(diff->before));
	if (diff->overall.verdict != VERDICT_NOISE ||
	    diff_size(&diff->overall) > DIFF_LARGE_CHANGE * diff->overall.before)
		return mem_format("No function stands out: all moved alike, as with another load or a busier "
		                  "machine.%s",
		                  diff->options.scaling == SCALE_NONE
		                          ? ""
		                          : " If both did the same work, add --normalize none");
	return mem_format("Nothing changed beyond sampling noise, which could hide %.0f%% of the whole %s",
	                  MAX(resolution, 1), describe_measure(diff->before));
}

void diff_describe_headline(const struct diff *diff, text_vec *sentences)
{
	enum diff_verdict first = diff->overall.verdict == VERDICT_FASTER ? VERDICT_FASTER : VERDICT_SLOWER;
	enum diff_verdict verdicts[] = {first, first == VERDICT_SLOWER ? VERDICT_FASTER : VERDICT_SLOWER};
	size_t lone = sentences->len + 1;

	vec_push(sentences, diff_describe_overall(diff));
	for (size_t i = 0; i < COUNT(verdicts); i++) {
		const struct diff_change *change;
		const struct diff_row *row = diff_leader(diff, verdicts[i], 0, &change);

		if (row)
			vec_push(sentences, diff_describe_leader(diff, row, change));
	}
	if (sentences->len == lone)
		vec_push(sentences, diff_describe_no_change(diff));
}

char *diff_describe_scale(const struct diff *diff)
{
	if (diff->options.scaling == SCALE_NONE)
		return mem_string("Figures are compared as they were recorded");
	if (diff->basis == BASIS_UNCHANGED || diff->basis == BASIS_ASKED)
		return mem_format("Figures after are multiplied by %.3f, so that %s the same", diff->scale,
		                  diff->basis == BASIS_UNCHANGED ? "unchanged functions have"
		                                                 : "both recordings have");

	const char *reason = diff->basis == BASIS_TOO_FEW ? "Too few samples to find a scale"
	                                                  : "Too little stayed the same to give a scale";

	return mem_format("%s, so figures are compared %s; --normalize total compares shares", reason,
	                  diff->whole_runs ? "as they were recorded" : "for equal lengths of recording");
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
	SCOPED(mem_release) char *left_out = describe_left_out(dataset);

	return mem_format("%s: %s, %s, %s%s%s", word, subject, recording, value, *left_out ? ". " : "",
	                  left_out);
}
