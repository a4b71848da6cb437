#include "profile/lens.h"

void lens_free(struct lens *lens)
{
	hashmap_free(&lens->joined);
}

static u32 join(struct profile *profile, u32 waiter, u32 holder)
{
	id_vec frames = {0};

	/* The waiter's kernel frames are those of a futex, every time. */
	while (profile_leaf(profile, waiter)->marker == MARKER_GIL_WAIT ||
	       profile_leaf(profile, waiter)->kind == FRAME_KERNEL)
		waiter = profile->stacks.items[waiter].caller;
	profile_unfold(profile, waiter, &frames);

	size_t room = PROFILE_MAX_DEPTH - MIN(frames.len + 1, PROFILE_MAX_DEPTH);
	u32 stack = profile_add_stack(profile, waiter, profile_add_marker(profile, MARKER_GIL_HOLDER, NULL));

	profile_unfold(profile, holder, &frames);
	if (!frames.len)
		vec_push(&frames, profile_add_marker(profile, MARKER_HOLDER_NOT_SAMPLED, NULL));
	for (size_t i = frames.len - MIN(frames.len, room); i < frames.len; i++)
		stack = profile_add_stack(profile, stack, frames.items[i]);
	vec_free(&frames);
	return stack;
}

static u32 with_holder(struct lens *lens, struct profile *profile, const struct sample *sample)
{
	if (lens->epoch != profile->epoch) {
		hashmap_free(&lens->joined);
		*lens = (struct lens){HASHMAP(u32[2], u32), profile->epoch};
	}

	u32 *joined = hashmap_put(&lens->joined, (u32[]){sample->stack, sample->related});

	if (!*joined)
		*joined = join(profile, sample->stack, sample->related);
	return *joined;
}

bool lens_apply(struct lens *lens, struct profile *profile, struct sample *sample)
{
	const struct mode *mode = mode_info(profile->info.mode);
	const struct profile_stream *stream = &profile->streams.items[sample->stream];

	if (stream->unit != UNIT_TIME || !mode_has(mode, sample->state) ||
	    (!mode->is_timed && !stream->period))
		return false;
	/* The timer's ticks are the same in every mode. In a timed one they carry more, which is dropped
	 * here. */
	if (!mode->is_timed && stream->shape == SHAPE_SPANS)
		sample->weight = stream->period;
	if (mode->shows_holder && sample->role == ROLE_GIL_HOLDER)
		sample->stack = with_holder(lens, profile, sample);
	return true;
}
