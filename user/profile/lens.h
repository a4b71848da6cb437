/*
 * Reads recorded samples in the profile's mode, whichever mode they were recorded in. What comes out has one
 * stack and one weight, which is all that a view or a format needs to know.
 */
#pragma once

#include "profile/profile.h"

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
	struct hashmap joined; /* From a waiter's stack and a holder's to the one that is shown. */
	u32 epoch;
	enum awaiting awaiting;
	const char *event;           /* The name of the stream to show; NULL for the first. */
	struct profile_stream shown; /* That stream, once it has turned up, unless it is time. */
	bool prefers_bytes; /* Without `event`, first touches take the place of the faults that made them. */
	size_t streams_seen;
	bool keeps_pools_apart; /* Otherwise a pool's work goes under its caller. */
};

void lens_free(struct lens *lens);
/* Looks for the stream to show. Returns whether the profile has it. */
bool lens_choose(struct lens *lens, const struct profile *profile);
/* Returns false if the mode leaves the sample out. It may add stacks to the profile. */
bool lens_apply(struct lens *lens, struct profile *profile, struct sample *sample);

static inline bool stream_is_stretches(const struct profile_stream *stream)
{
	return *stream->name == *STREAM_STRETCHES && strcmp(stream->name, STREAM_STRETCHES) == 0;
}

/* Levels and stretches have no stack, and do not count as samples. */
static inline bool stream_has_stacks(const struct profile_stream *stream)
{
	return stream->shape != SHAPE_GAUGE && !stream_is_stretches(stream);
}

static inline bool stream_is_awaits(const struct profile_stream *stream)
{
	return *stream->name == *STREAM_AWAITS && strcmp(stream->name, STREAM_AWAITS) == 0;
}

/* One stack beneath another, with a frame between them. */
u32 lens_join(struct profile *profile, u32 outer, u32 marker, u32 inner);
/* A stack without its waker. */
u32 lens_waiter(const struct profile *profile, u32 stack);
