#include "cli/summary.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/error.h"
#include "base/text.h"

#define MAX_FUNCTIONS 4096
#define SHOWN_FUNCTIONS 5

struct function {
	char *label;
	u64 key;
	u64 weight;
};

typedef VEC(struct function) function_vec;

void summary_init(struct summary *summary)
{
	*summary = (struct summary){.functions = HASHMAP(u64, struct function)};
}

void summary_free(struct summary *summary)
{
	hashmap_for(struct function, function, &summary->functions)
		free(function->label);
	hashmap_free(&summary->functions);
}

static const struct profile_frame *hot_frame(const struct profile *profile, u32 stack)
{
	const struct profile_frame *native = NULL;

	for (; stack; stack = profile->stacks.items[stack].caller) {
		const struct profile_frame *frame = profile_leaf(profile, stack);

		if (frame->kind == FRAME_PYTHON)
			return frame;
		native = !native && frame->kind == FRAME_NATIVE ? frame : native;
	}
	return native;
}

static int heaviest_first(const void *a, const void *b)
{
	return COMPARE(((const struct function *)b)->weight, ((const struct function *)a)->weight);
}

static function_vec ranked(const struct summary *summary)
{
	function_vec functions = {0};

	hashmap_for(struct function, function, &summary->functions)
		vec_push(&functions, *function);
	vec_sort(&functions, heaviest_first);
	return functions;
}

/* Makes room for a function that gets hot late. None of these has over 0.05% of the time so far. */
static void forget_lighter_half(struct summary *summary)
{
	function_vec functions = ranked(summary);

	for (size_t i = functions.len / 2; i < functions.len; i++) {
		free(functions.items[i].label);
		hashmap_remove(&summary->functions, &functions.items[i].key);
	}
	vec_free(&functions);
}

void summary_add(struct summary *summary, const struct profile *profile, const struct sample *sample)
{
	const struct profile_frame *frame =
	        hot_frame(profile, profile_mode(profile)->shows_holder ? sample->related : sample->stack);

	summary->samples++;
	summary->weight += sample->weight;
	if (!frame)
		return;

	/* By text, since ids do not outlast the profile's tables. */
	const char *name = profile_string(profile, frame->name);
	const char *place = frame->kind == FRAME_PYTHON ? profile_string(profile, frame->file)
	                                                : profile_object_name(profile, frame);
	u64 key = XXH3_64bits_withSeed(name, strlen(name), XXH3_64bits(place, strlen(place)));
	struct function *function = hashmap_put(&summary->functions, &key);

	if (!function->label)
		*function = (struct function){mem_format("%.120s (%.200s)", name, place), key, 0};
	function->weight += sample->weight;
	if (summary->functions.len > MAX_FUNCTIONS)
		forget_lighter_half(summary);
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

static void print_functions(const struct summary *summary, const char *title)
{
	function_vec functions = ranked(summary);

	for (size_t i = 0; i < MIN(functions.len, SHOWN_FUNCTIONS); i++)
		fprintf(stderr, "%s  %6.1f%%  %s\n", i ? "" : title,
		        100.0 * (double)functions.items[i].weight / (double)summary->weight,
		        functions.items[i].label);
	vec_free(&functions);
}

void summary_print(struct summary *summary, const struct profile *profile, const char *why_empty)
{
	const struct profile_info *info = &profile->info;

	summary_clear_status(summary);
	fprintf(stderr, "pyebpf: %" PRIu64 " samples, %" PRIu64 " lost, in %.1f s ", summary->samples,
	        counters_get(&profile->counters, COUNTER_LOST),
	        (double)(info->ended - info->started) / NS_PER_S);
	if (info->mode == MODE_CPU)
		fprintf(stderr, "at %" PRIu64 " Hz\n", (u64)(NS_PER_S / info->period));
	else
		fprintf(stderr, "(%s mode: %.3f s over all threads)\n", mode_info(info->mode)->name,
		        (double)summary->weight / NS_PER_S);
	if (!summary->samples)
		fprintf(stderr, "  the profile is empty: %s\n", why_empty);
	print_counters(profile, summary->samples);
	print_functions(summary, info->mode == MODE_GIL_WAIT ? "  holding the GIL while others waited:\n"
	                                                     : "  hottest functions:\n");
}
