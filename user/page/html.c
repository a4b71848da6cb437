/* The page for one recording: a part for each way to read it. */
#include "page/html.h"

#include "page/page.h"
#include "page/recording_part.h"

struct choice {
	struct policy policy;
	char event[sizeof(((struct profile_stream *)NULL)->name)];
};

typedef VEC(struct choice) choice_vec;

static bool is_same(const struct reading *reading, const struct choice *choice)
{
	const struct profile_info *info = &reading->profile->info;

	if (*choice->event || *info->shown.name)
		return strcmp(choice->event, info->shown.name) == 0;
	if (choice->policy.filter.awaiting == AWAITING_ONLY ||
	    reading->dataset->lens.awaiting == AWAITING_ONLY)
		return choice->policy.filter.awaiting == reading->dataset->lens.awaiting;
	return choice->policy.filter.mode == info->mode;
}

static void offer(choice_vec *choices, const struct reading *shown, struct policy policy,
                  enum profile_mode mode, enum awaiting awaiting, const char *event)
{
	struct choice choice = {.policy = policy};

	choice.policy.filter.has_mode = true;
	choice.policy.filter.mode = mode;
	choice.policy.filter.awaiting = awaiting;
	snprintf(choice.event, sizeof(choice.event), "%s", event);
	if (!is_same(shown, &choice))
		vec_push(choices, choice);
}

static choice_vec other_choices(const struct reading *shown, struct policy policy)
{
	enum profile_mode recorded = shown->dataset->recorded_mode;
	choice_vec choices = {0};
	bool has_time = false;

	vec_for(stream, &shown->profile->streams) {
		has_time |= stream->unit == UNIT_TIME;
		if (stream_is_awaits(stream) && policy.filter.awaiting != AWAITING_NONE)
			offer(&choices, shown, policy, recorded, AWAITING_ONLY, "");
		else if (stream->unit != UNIT_TIME && stream->shape == SHAPE_POINTS)
			offer(&choices, shown, policy, recorded, AWAITING_APART, stream->name);
	}
	for (enum profile_mode mode = 0; has_time && mode < MODE_COUNT; mode++)
		if (mode_gives(recorded, mode))
			offer(&choices, shown, policy, mode, AWAITING_APART, "");
	return choices;
}

void html_write(struct reading *reading, struct sequence *sequence, struct inputs inputs,
                struct policy policy, FILE *out)
{
	choice_vec choices = other_choices(reading, policy);

	page_begin(out);
	recording_part_write(reading, sequence, &policy.view, out);
	vec_for(choice, &choices) {
		sequence_free(sequence);
		reading_free(reading);
		choice->policy.view.event = *choice->event ? choice->event : STREAM_TIMER;
		/* One that these captures cannot give, or that has nothing, is not offered. */
		if (!sequence_load(sequence, reading, inputs, choice->policy, &(struct error){0}) &&
		    (reading->weight || reading->idle.weight))
			recording_part_write(reading, sequence, &policy.view, out);
	}
	page_end(out);
	vec_free(&choices);
}
