#include "cli/summary.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "report/shorten.h"
#include "tables/describe.h"

#define SHOWN_FUNCTIONS 5
#define LONGEST_LABEL 320

void summary_init(struct summary *summary, const struct view_options *view)
{
	*summary = (struct summary){.lens = policy_lens(&(struct policy){.view = *view})};
	leaders_init(&summary->leaders, &(struct policy){.view = *view});
	leaders_init(&summary->awaiters, &(struct policy){.filter.awaiting = AWAITING_ONLY, .view = *view});
}

void summary_free(struct summary *summary)
{
	leaders_free(&summary->leaders);
	vec_free(&summary->counts);
	leaders_free(&summary->awaiters);
}

void summary_add(struct summary *summary, const struct profile *profile, const struct sample *sample)
{
	const struct profile_stream *stream = &profile->streams.items[sample->stream];

	summary->requests += stream_is(stream, STREAM_REQUESTS) ? sample->waits : 0;
	if (!stream_has_stacks(stream))
		return;
	if (summary->is_brief) {
		summary->samples += stream->unit == UNIT_TIME && !stream_is_awaits(stream);
		return;
	}
	if (stream_is_awaits(stream)) {
		leaders_add(&summary->awaiters, profile, sample);
		return;
	}
	if (!summary->samples++)
		lens_choose(&summary->lens, profile);
	vec_cover(&summary->counts, sample->stream);
	*(stream->unit == UNIT_TIME ? &summary->weight : &summary->counts.items[sample->stream]) +=
	        sample->weight;
	leaders_add(&summary->leaders, profile, sample);
}

void summary_show_status(struct summary *summary, const struct profile *profile, u64 now)
{
	if (!isatty(STDERR_FILENO))
		return;
	fprintf(stderr, "\r\033[Kpyebpf: %.0f s, %" PRIu64 " samples, %" PRIu64 " lost; Ctrl-C stops",
	        (double)(now - profile->info.started) / NS_PER_S, summary->samples,
	        counters_get(&profile->counters, COUNTER_LOST));
	summary->status_shown = true;
}

void summary_clear_status(struct summary *summary)
{
	if (summary->status_shown)
		fputs("\r\033[K", stderr);
	summary->status_shown = false;
}

static void print_counters(const struct profile *profile, bool has_samples)
{
	u64 stacks = counters_get(&profile->counters, COUNTER_STACKS);
	/* Rounded down, so that 100% means every one. */
	u64 per_mille =
	        stacks ? (stacks - MIN(counters_cut_stacks(&profile->counters), stacks)) * 1000 / stacks
	               : 1000;
	SCOPED(text_vec_free) text_vec warnings = {0};

	if (has_samples)
		fprintf(stderr, "  complete stacks: %.1f%%\n", (double)per_mille / 10);
	counters_warn(&profile->counters, stacks, false, &warnings);
	vec_for(warning, &warnings)
		fprintf(stderr, "  warning: %s\n", *warning);
}

/* The first table of `report` that has anything to say. */
static void print_functions(struct leaders *leaders, const char *title)
{
	leaders_flush(leaders);

	enum leader_kind kind = leaders->rows[LEADER_MINE].len                             ? LEADER_MINE
	                        : leaders->has_python || !leaders->rows[LEADER_NATIVE].len ? LEADER_PYTHON
	                                                                                   : LEADER_NATIVE;
	leader_vec rows = leaders_ranked(leaders, kind);
	u64 outside = leaders->whole;

	if (leaders->idle) {
		SCOPED(mem_release) char *time = time_text(leaders->idle);

		fprintf(stderr, "  idle, and left out: %s\n", time);
	}
	if (rows.len)
		fprintf(stderr, "  %s%s:\n", title,
		        kind == LEADER_MINE ? " (my code, with what it calls)" : "");
	vec_for(row, &rows) {
		outside -= row->value;
		if (row - rows.items >= SHOWN_FUNCTIONS)
			continue;

		SCOPED(mem_release) char *label = shorten_name(row->label, LONGEST_LABEL);

		fprintf(stderr, "  %6.1f%%  %s\n", percent_of(row->value, leaders->whole), label);
	}
	if (kind == LEADER_MINE && percent_of(outside, leaders->whole) >= 1)
		fprintf(stderr, "  %6.1f%%  " OUTSIDE_MY_CODE "\n", percent_of(outside, leaders->whole));
	vec_free(&rows);
}

static void print_events(struct summary *summary, const struct profile *profile)
{
	vec_cover(&summary->counts, profile->streams.len);
	for (size_t i = 0; i < profile->streams.len; i++) {
		const struct profile_stream *stream = &profile->streams.items[i];
		SCOPED(mem_release)
		char *amount = (stream->unit == UNIT_BYTES ? measure_bytes : measure_events)
		                       .value_text(summary->counts.items[i]);

		if (stream->unit != UNIT_TIME && stream->shape == SHAPE_POINTS)
			fprintf(stderr, "  %s: %s\n", stream->name, amount);
	}
}

static const char *leaders_title(const struct summary *summary, const struct profile_info *info)
{
	if (strcmp(summary->lens.shown.name, STREAM_TOUCHES) == 0)
		return "by bytes first touched";
	return info->mode == MODE_GIL_WAIT ? "holding the GIL while others waited" : "hottest functions";
}

void summary_print(struct summary *summary, const struct profile *profile, const char *why_empty)
{
	const struct profile_info *info = &profile->info;

	summary_clear_status(summary);
	fprintf(stderr, "pyebpf: %" PRIu64 " samples, %" PRIu64 " lost, in %.1f s", summary->samples,
	        counters_get(&profile->counters, COUNTER_LOST),
	        (double)(info->ended - info->started) / NS_PER_S);
	if (summary->is_brief) {
		fputs("\n", stderr);
		if (!summary->samples)
			fprintf(stderr, "  the profile is empty: %s\n", why_empty);
		print_counters(profile, false);
		return;
	}
	if (profile->streams.items->unit != UNIT_TIME)
		fputs(" of events\n", stderr);
	else if (info->mode == MODE_CPU)
		fprintf(stderr, " at %" PRIu64 " Hz\n", (u64)(NS_PER_S / info->period));
	else
		fprintf(stderr, " (%s mode: %.3f s over all threads)\n", mode_info(info->mode)->name,
		        (double)summary->weight / NS_PER_S);
	print_events(summary, profile);
	if (!summary->samples)
		fprintf(stderr, "  the profile is empty: %s\n", why_empty);
	if (summary->requests)
		fprintf(stderr, "  requests: %" PRIu64 "\n", summary->requests);
	else if (summary->follows_requests)
		fputs("  no request or job ended; record under load, or name a unit of work with --request "
		      "FUNCTION\n",
		      stderr);
	print_counters(profile, summary->samples);
	print_functions(&summary->leaders, leaders_title(summary, info));
	print_functions(&summary->awaiters, "where tasks and greenlets waited");
}
