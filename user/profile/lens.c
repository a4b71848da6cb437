#include "profile/lens.h"

void lens_free(struct lens *lens)
{
	hashmap_free(&lens->joined);
}

u32 lens_join(struct profile *profile, u32 outer, u32 marker, u32 inner)
{
	id_vec frames = {0};

	profile_unfold(profile, outer, &frames);

	size_t room = PROFILE_MAX_DEPTH - MIN(frames.len + 1, PROFILE_MAX_DEPTH);
	u32 stack = profile_add_stack(profile, outer, marker);

	profile_unfold(profile, inner, &frames);
	for (size_t i = frames.len - MIN(frames.len, room); i < frames.len; i++)
		stack = profile_add_stack(profile, stack, frames.items[i]);
	vec_free(&frames);
	return stack;
}

u32 lens_waiter(const struct profile *profile, u32 stack)
{
	u32 at = stack;

	while (at && profile_leaf(profile, at)->marker != MARKER_WOKEN_BY)
		at = profile->stacks.items[at].caller;
	return at ? profile->stacks.items[at].caller : stack;
}

static u32 with_holder(struct profile *profile, u32 waiter, u32 holder)
{
	/* The waiter's kernel frames are those of a futex, every time. */
	while (profile_leaf(profile, waiter)->marker == MARKER_GIL_WAIT ||
	       profile_leaf(profile, waiter)->kind == FRAME_KERNEL)
		waiter = profile->stacks.items[waiter].caller;

	u32 marker = profile_add_marker(profile, MARKER_GIL_HOLDER, NULL);

	if (!holder)
		holder = profile_add_stack(profile, 0,
		                           profile_add_marker(profile, MARKER_HOLDER_NOT_SAMPLED, NULL));
	return lens_join(profile, waiter, marker, holder);
}

static u32 with_caller(struct profile *profile, u32 worker, u32 caller)
{
	return lens_join(profile, caller, profile_add_marker(profile, MARKER_POOL, NULL), worker);
}

static u32 with_related(struct lens *lens, struct profile *profile, const struct sample *sample)
{
	if (lens->epoch != profile->epoch) {
		hashmap_free(&lens->joined);
		lens->joined = HASHMAP(u32[3], u32);
		lens->epoch = profile->epoch;
	}

	u32 *joined = hashmap_put(&lens->joined, (u32[]){sample->stack, sample->related, sample->role});

	if (*joined)
		return *joined;
	if (sample->role == ROLE_WAKER)
		return *joined =
		               lens_join(profile, sample->stack,
		                         profile_add_marker(profile, MARKER_WOKEN_BY, NULL), sample->related);
	return *joined = (sample->role == ROLE_GIL_HOLDER ? with_holder : with_caller)(profile, sample->stack,
	                                                                               sample->related);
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
	if (!wants_time(lens))
		return stream->shape == SHAPE_POINTS && stream->unit == lens->shown.unit &&
		       strcmp(stream->name, lens->shown.name) == 0;
	if (stream->unit != UNIT_TIME || stream_is_stretches(stream) || !mode_has(mode, sample->state) ||
	    (!mode->is_timed && !stream->period))
		return false;
	if (stream_is_awaits(stream) ? lens->awaiting < AWAITING_TOO : lens->awaiting == AWAITING_ONLY)
		return false;
	/* The timer's ticks are the same in every mode. In a timed one they carry more, which is dropped
	 * here. */
	if (!mode->is_timed && stream->shape == SHAPE_SPANS)
		sample->weight = stream->period;
	if ((sample->role == ROLE_GIL_HOLDER && mode->shows_holder) || sample->role == ROLE_WAKER ||
	    (sample->role == ROLE_POOL_CALLER && !lens->keeps_pools_apart))
		sample->stack = with_related(lens, profile, sample);
	return true;
}
