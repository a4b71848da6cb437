/*
 * Requests and jobs, as samples. One in STREAM_REQUESTS is a span that ends at its time. Its stack is the
 * handler's frame, its labels are the endpoint and the chosen values, and `waits` is how many requests it
 * stands for. It comes after most of the samples that carry its id, which is unique within a process.
 */
#pragma once

#include <inttypes.h>

#include "profile/profile.h"

#define STREAM_REQUESTS "requests"
/* The weight of each sample is how often one request has asked the peer that its labels name. */
#define STREAM_TRIPS "round-trips"
/* A gauge: the most connections that have lately waited to be accepted. */
#define STREAM_BACKLOG "backlog"
#define LABEL_ENDPOINT "endpoint"

/* A request that is shorter gets a name only by chance. Those that get none are counted together. */
#define QUICK_REQUEST (2500 * NS_PER_US)
#define ENDPOINT_QUICK "[quick]"
#define ENDPOINT_UNNAMED "[unnamed]"

/* The values of these enums are part of the capture format. */

enum request_kind {
	REQUEST_NAMED,
	REQUEST_BY_CHANCE, /* It was quick, and a tick happened to find it. */
	REQUEST_GUESSED,   /* It has the name of another of about its length, since none was read for it. */
	REQUEST_GOES_ON,   /* This is its length so far. */
	REQUEST_PARTIAL,   /* It began before the recording. */
	REQUEST_PIECE,     /* The id is another one of the request `whole`, or of none if that is 0. */
	REQUEST_KIND_COUNT,
};

/* Where a request has waited longest before its handler began. */
enum request_queue {
	QUEUE_NONE,
	QUEUE_BACKLOG,
	QUEUE_WORKER,
	QUEUE_LOOP,
	QUEUE_GIL,
	QUEUE_COUNT,
};

struct trace_ids {
	u64 high, low; /* Of the trace; both 0 if there is none. */
	u64 span;
};

static inline bool trace_is_known(const struct trace_ids *ids)
{
	return ids->high || ids->low;
}

/* The trace's id as W3C's trace context spells it. The caller frees it. */
static inline char *trace_text(const struct trace_ids *ids)
{
	return mem_format("%016" PRIx64 "%016" PRIx64, ids->high, ids->low);
}

/* A sample points at these only while it is being passed on. */
struct request_facts {
	u64 queued;
	struct trace_ids trace;
	u32 whole;
	u8 kind;
	u8 queue;
	bool shares_thread; /* With other requests, as a task or a greenlet. */
};

static inline bool stream_is(const struct profile_stream *stream, const char *name)
{
	return *stream->name == *name && strcmp(stream->name, name) == 0;
}
