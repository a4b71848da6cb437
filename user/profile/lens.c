#include "profile/lens.h"

/* The waiter's kernel frames are those of a futex, every time. */
static void face_holder(struct profile *profile, struct sample *sample)
{
	while (profile_leaf(profile, sample->stack)->marker == MARKER_GIL_WAIT ||
	       profile_leaf(profile, sample->stack)->kind == FRAME_KERNEL)
		sample->stack = profile->stacks.items[sample->stack].caller;
	if (!sample->related)
		sample->related = profile_add_stack(
		        profile, 0, profile_add_marker(profile, MARKER_HOLDER_NOT_SAMPLED, NULL));
}

/* A capture of format 1 has both in one stack, with a marker between them. */
static void part_from_holder(struct profile *profile, struct sample *sample)
{
	id_vec frames = {0};
	u32 *part = &sample->stack;

	profile_unfold(profile, sample->stack, &frames);
	sample->stack = sample->related = 0;
	vec_for(frame, &frames) {
		if (!sample->role && profile->frames.items[*frame].marker == MARKER_GIL_HOLDER) {
			sample->role = ROLE_GIL_HOLDER;
			part = &sample->related;
		} else {
			*part = profile_add_stack(profile, *part, *frame);
		}
	}
	vec_free(&frames);
}

static bool wants_time(const struct lens *lens)
{
	return lens->event ? strcmp(lens->event, STREAM_TIMER) == 0 : !*lens->shown.name;
}

bool lens_choose(struct lens *lens, const struct profile *profile)
{
	bool has_time = !profile->streams.len || profile->streams.items->unit == UNIT_TIME;

	lens->streams_seen = profile->streams.len;
	vec_for(stream, &profile->streams)
		if (lens->prefers_bytes && !lens->event && strcmp(stream->name, STREAM_TOUCHES) == 0 &&
		    strcmp(profile->streams.items->name, "page-faults") == 0)
			lens->event = STREAM_TOUCHES;
	vec_for(stream, &profile->streams)
		if (stream->unit != UNIT_TIME && stream->shape == SHAPE_POINTS &&
		    (lens->event ? strcmp(lens->event, stream->name) == 0 : stream == profile->streams.items))
			lens->shown = *stream;
	return *lens->shown.name || (wants_time(lens) && (has_time || !lens->event));
}

bool lens_apply(struct lens *lens, struct profile *profile, struct sample *sample)
{
	const struct mode *mode = mode_info(profile->info.mode);
	const struct profile_stream *stream = &profile->streams.items[sample->stream];

	if (lens->streams_seen != profile->streams.len)
		lens_choose(lens, profile);
	if (!wants_time(lens)) {
		sample->role = sample->related = 0;
		return stream->shape == SHAPE_POINTS && stream->unit == lens->shown.unit &&
		       strcmp(stream->name, lens->shown.name) == 0;
	}
	if (stream->unit != UNIT_TIME || !stream_has_stacks(stream) || !mode_has(mode, sample->state) ||
	    (!mode->is_timed && !stream->period))
		return false;
	if (stream_is_awaits(stream) ? lens->awaiting < AWAITING_TOO : lens->awaiting == AWAITING_ONLY)
		return false;
	/* The timer's ticks are the same in every mode. In a timed one they carry more, which is dropped
	 * here. */
	if (!mode->is_timed && stream->shape == SHAPE_SPANS)
		sample->weight = stream->period;
	/* Perfetto's traces hold frame ids, and they stay as earlier releases wrote them if this comes now.
	 */
	if (sample->role == ROLE_WAKER || (sample->role == ROLE_GIL_HOLDER && mode->shows_holder))
		profile_add_marker(profile, role_marker(sample->role), NULL);
	if (sample->role == ROLE_GIL_HOLDER && mode->shows_holder)
		face_holder(profile, sample);
	else if (!sample->role && mode->shows_holder)
		part_from_holder(profile, sample);
	else if (sample->role != ROLE_WAKER && (sample->role != ROLE_POOL_CALLER || lens->keeps_pools_apart))
		sample->role = sample->related = 0;
	return true;
}
