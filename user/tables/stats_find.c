/* From a name on the command line to rows of stats.h. */
#include "base/text.h"
#include "tables/describe.h"
#include "tables/stats.h"

/* 0 is no match; a closer match is larger. */
static int closeness(const struct profile *profile, u32 id, const char *wanted)
{
	const struct profile_frame *frame = &profile->frames.items[id];
	SCOPED(mem_release) char *shown = describe_function(profile, id);
	const char *name = profile_string(profile, frame->name);
	const char *file = profile_string(profile, frame->file);
	const char *colon = strrchr(wanted, ':');
	const char *dot = strrchr(name, '.');

	if (colon && frame->kind == FRAME_PYTHON) {
		SCOPED(mem_release) char *ending = mem_copy(wanted, (size_t)(colon - wanted));

		if (text_ends_with(file, ending))
			wanted = colon + 1;
	}
	if (strcmp(name, wanted) == 0 || strcmp(shown, wanted) == 0 ||
	    (frame->alias && strcmp(profile_string(profile, frame->alias), wanted) == 0))
		return 3;
	return dot && strcmp(dot + 1, wanted) == 0 ? 2 : strstr(shown, wanted) != NULL;
}

void stats_find(const struct stats *stats, const char *name, stats_rows *found)
{
	const struct profile *profile = stats->reading->profile;
	SCOPED(mem_release) char *wanted = text_printable(name, strlen(name));
	int best = 1;

	found->len = 0;
	vec_for(row, &stats->functions) {
		int match = closeness(profile, row->frame, wanted);

		match = match ? 2 * match + origin_is_mine(profile, row->frame) : 0;
		if (match > best)
			found->len = 0;
		best = MAX(best, match);
		if (match == best)
			vec_push(found, *row);
	}
	vec_sort(found, stats_by_total);
}

/* Either may be relative, so the shorter must be the other's last components. */
static bool same_file(const char *a, const char *b)
{
	const char *longer = strlen(a) > strlen(b) ? a : b;
	const char *shorter = longer == a ? b : a;
	size_t lead = strlen(longer) - strlen(shorter);

	return *shorter && text_ends_with(longer, shorter) &&
	       (!lead || longer[lead - 1] == '/' || *shorter == '/');
}

bool stats_find_in_file(const struct stats *stats, const char *path, stats_rows *found)
{
	const struct profile *profile = stats->reading->profile;
	SCOPED(mem_release) char *wanted = text_printable(path, strlen(path));
	const char *ending = wanted + (text_starts_with(wanted, "./") ? 2 : 0);

	found->len = 0;
	vec_for(row, &stats->functions) {
		/* A script such as bin/serve may have a function of its own name, and that comes first. */
		if (closeness(profile, row->frame, wanted) > 1) {
			found->len = 0;
			break;
		}
		if (same_file(profile_string(profile, profile->frames.items[row->frame].file), ending))
			vec_push(found, *row);
	}
	vec_sort(found, stats_by_total);
	return found->len;
}

void stats_init_around(struct stats *stats, const struct reading *reading, enum view_frames frames,
                       const char *name)
{
	struct profile *profile = reading->profile;
	struct stats_options options = {.frames = frames == FRAMES_ALL ? FRAMES_ALL : FRAMES_MIXED};
	stats_rows found = {0};

	stats_init(stats, reading, options);
	if (options.frames == frames)
		return;
	stats_find(stats, name, &found);
	for (u32 id = 1, count = (u32)profile->frames.len; id < count; id++) {
		u32 function = view_function(profile, id);
		struct profile_frame *frame = &profile->frames.items[id];
		bool stays = frame->kind == FRAME_MARKER ||
		             (frames == FRAMES_MINE ? origin_of(frame) == ORIGIN_MINE
		                                    : frame->kind == FRAME_PYTHON);

		vec_for(row, &found)
			stays |= row->frame == function;
		frame->flags |= stays ? 0 : NOTE_HIDDEN;
	}
	vec_free(&found);
	stats_free(stats);
	stats_init(stats, reading, options);
}
