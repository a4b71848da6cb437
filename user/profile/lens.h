/*
 * Reads recorded samples in the profile's mode, whichever mode they were recorded in. What comes out has a
 * weight in one unit, and a related stack only if that is to be shown.
 */
#pragma once

#include "profile/request.h"

/* Suspended tasks and parked greenlets wait side by side, so their time does not add up with that of threads.
 */
enum awaiting {
	AWAITING_APART, /* The lens leaves it out, and a dataset keeps it to one side. */
	AWAITING_NONE,
	AWAITING_TOO, /* For views of whole stacks, where its root keeps it apart. */
	AWAITING_ONLY,
};

/* Zeroed to start with. */
struct lens {
	enum awaiting awaiting;
	const char *event;           /* The name of the stream to show; NULL for the first. */
	struct profile_stream shown; /* That stream, once it has turned up, unless it is time. */
	bool prefers_bytes; /* Without `event`, first touches take the place of the faults that made them. */
	size_t streams_seen;
	bool keeps_pools_apart; /* Otherwise a pool's work goes under its caller. */
};

/* Looks for the stream to show. Returns whether the profile has it. */
bool lens_choose(struct lens *lens, const struct profile *profile);
/* Returns false if the mode leaves the sample out. It may add stacks to the profile. */
bool lens_apply(struct lens *lens, struct profile *profile, struct sample *sample);

static inline bool stream_is_stretches(const struct profile_stream *stream)
{
	return stream_is(stream, STREAM_STRETCHES);
}

static inline bool stream_is_holders(const struct profile_stream *stream)
{
	return stream_is(stream, STREAM_HOLDERS);
}

/* Levels, stretches and trips have no stack, and holders and requests repeat other samples' time. */
static inline bool stream_has_stacks(const struct profile_stream *stream)
{
	return stream->shape != SHAPE_GAUGE && !stream_is_stretches(stream) && !stream_is_holders(stream) &&
	       !stream_is(stream, STREAM_REQUESTS) && !stream_is(stream, STREAM_TRIPS);
}

static inline bool stream_is_awaits(const struct profile_stream *stream)
{
	return stream_is(stream, STREAM_AWAITS);
}
