/* Folded stacks: one line a stack, root first, frames joined by semicolons, the value last. */
#include <inttypes.h>

#include "export/format.h"
#include "reading/origin.h"

/* The frame with its label as its only content, so that stacks which read alike become one line. */
static u32 labelled(struct profile *profile, id_vec *cache, u32 frame, bool by_function)
{
	vec_cover(cache, frame);
	if (!cache->items[frame]) {
		struct profile_frame shown = profile->frames.items[frame];
		bool needs_line = by_function && shown.flags & NOTE_NAMESAKE;

		/* By function, only the line of its definition tells a function from its namesake. */
		shown.line = shown.first_line;

		SCOPED(mem_release)
		char *label =
		        profile_frame_text(profile, needs_line ? profile_add_frame(profile, shown) : frame);

		for (char *at = label; (at = strchr(at, ';'));)
			*at = ':';
		cache->items[frame] = profile_add_marker(profile, MARKER_OTHER, label);
	}
	return cache->items[frame];
}

static void write_folded(const struct reading *reading, struct view_options options, FILE *out)
{
	struct profile *profile = reading->profile;
	bool timed = reading->measure == &measure_time;
	SCOPED(view_free) struct view view;
	VEC(u64) values = {0};
	id_vec labels = {0};
	id_vec frames = {0};

	view_init(&view, profile, options);
	vec_for(total, &reading->totals) {
		u32 line = 0;

		profile_unfold(profile, view_stacks(&view, STACKS_OF(total)), &frames);
		vec_for(frame, &frames)
			line = profile_add_stack(
			        profile, line,
			        labelled(profile, &labels, *frame, options.granularity == BY_FUNCTION));
		vec_cover(&values, line);
		values.items[line] += total->value;
	}
	for (u32 line = 0; line < values.len; line++) {
		u64 value = timed ? (values.items[line] + NS_PER_US / 2) / NS_PER_US : values.items[line];

		if (!value)
			continue;
		profile_unfold(profile, line, &frames);
		vec_for(frame, &frames) {
			fputs_unlocked(profile_string(profile, profile->frames.items[*frame].name), out);
			putc_unlocked(frame == &vec_last(&frames) ? ' ' : ';', out);
		}
		fprintf(out, "%" PRIu64 "\n", value);
	}
	vec_free(&values);
	vec_free(&labels);
	vec_free(&frames);
}

const struct format format_folded = {.name = "folded",
                                     .audience = FOR_PROGRAMS,
                                     .suffixes = {".folded", ".collapsed"},
                                     .write = write_folded};
